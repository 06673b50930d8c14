"""CSV and TSV. DuckDB finds the delimiter; nothing else is guessed, and every cell is text."""

import glob
import gzip
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from .. import database
from .table import TextTable

# Left to itself, DuckDB drops or merges rows that it takes for titles, comments or quoted text.
_SNIFF = """SELECT Delimiter, len(Columns) FROM sniff_csv($path, skip = $skip, header = false,
    comment = '', quote = '"', escape = '"', all_varchar = true, ignore_errors = true"""


class Delimited(TextTable):
    def _open(self) -> pa.Schema:
        self.is_named = self.dialect.header is not False
        self.is_assumed = self.dialect.header is None
        path = self._as_utf8() if self.dialect.encoding else self.path
        self._file: dict[str, Any] = {
            "path": glob.escape(str(path.absolute())),
            "skip": self.dialect.skip or 0,
        }
        if path.suffix != ".gz":
            self.expected_rows = self._estimate_rows(path)
        with database.connect() as connection:
            given = {"delimiter": self._delimiter} if self._delimiter else {}
            sniff = _SNIFF + (", delim = $delimiter)" if given else ")")
            [(self._found, self._width)] = connection.execute(sniff, self._file | given).fetchall()
        first = next(self._rows(list(range(self._width)), 1))
        return self._schema([column[0].as_py() or "" for column in first])

    def _as_utf8(self) -> Path:
        self._scratch = tempfile.TemporaryDirectory(prefix="nearwood-")
        copy = Path(self._scratch.name, "utf8.csv")
        opener = gzip.open if self.path.suffix == ".gz" else open
        with (
            opener(self.path, "rt", encoding=self.dialect.encoding, newline="") as source,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            shutil.copyfileobj(source, target)
        return copy

    def _rows(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        columns = {f"c{at}": "VARCHAR" for at in range(self._width)}
        with database.connect() as connection:
            relation = connection.read_csv(
                self._file["path"],
                skiprows=self._file["skip"],
                sep=self._found,
                columns=columns,
                header=False,
                comment="",
                quotechar='"',
                escapechar='"',
                auto_detect=False,
                hive_partitioning=False,
            )
            for batch in relation.select(*(f"c{at}" for at in positions)).to_arrow_reader(rows):
                yield batch.columns
