"""CSV and TSV. DuckDB finds the delimiter; nothing else is guessed, and every cell is text."""

import glob
import gzip
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from .. import database
from .table import UnreadableError, numbered
from .text import TextTable

# Left to itself, DuckDB drops or merges rows that it takes for titles, comments or quoted text.
# Errors are ignored only here, so that they are met while reading, with their line numbers.
_SNIFF = """SELECT Delimiter, len(Columns) FROM sniff_csv($path, skip = $skip, header = false,
    comment = '', quote = '"', escape = '"', all_varchar = true, ignore_errors = true"""


class Delimited(TextTable):
    def _open(self) -> pa.Schema:
        self.has_header_row = self.is_named = self.dialect.header is not False
        self.is_assumed = self.dialect.header is None
        path = self._as_utf8() if self.dialect.encoding else self.path
        self._pattern, self._skip = glob.escape(str(path.absolute())), self.dialect.skip or 0
        if path.suffix != ".gz":
            self.expected_rows = self._estimate_rows(path)
        sniff, given = _SNIFF, {"path": self._pattern, "skip": self._skip}
        if self._delimiter:
            sniff, given = f"{sniff}, delim = $delimiter", given | {"delimiter": self._delimiter}
        with database.connect() as connection:
            [(self._found, self._width)] = connection.execute(f"{sniff})", given).fetchall()
        first = next(self._rows(list(range(self._width)), 1), None)
        if first is None:
            raise UnreadableError("has no rows of data")
        names = [column[0].as_py() or "" for column in first]
        if "\0" in "".join(names):
            raise UnicodeError
        return self._schema(names if self.is_named else numbered(self._width))

    def _as_utf8(self) -> Path:
        folder = tempfile.mkdtemp(prefix="nearwood-")
        weakref.finalize(self, shutil.rmtree, folder)
        copy, opener = Path(folder, "utf8.csv"), gzip.open if self.path.suffix == ".gz" else open
        with (
            opener(self.path, "rt", encoding=self.dialect.encoding) as source,
            copy.open("w", encoding="utf-8") as target,
        ):
            shutil.copyfileobj(source, target)
        return copy

    def _rows(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        with database.connect() as connection:
            relation = connection.read_csv(
                self._pattern,
                skiprows=self._skip,
                sep=self._found,
                columns={f"c{at}": "VARCHAR" for at in range(self._width)},
                header=False,
                comment="",
                quotechar='"',
                escapechar='"',
                auto_detect=False,
                hive_partitioning=False,
            )
            for batch in relation.select(*(f"c{at}" for at in positions)).to_arrow_reader(rows):
                yield batch.columns

    def _problem(self, error: Exception) -> str:
        """DuckDB's findings run to dozens of lines, and name its own options."""
        text = str(error)
        line = found[1] if (found := re.search(r"Error on Line: (\d+)", text)) else "?"
        if isinstance(error, UnicodeError) or re.search(
            r"Invalid unicode|Original Line.*\\0", text
        ):
            return super()._problem(UnicodeError())
        if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text):
            fault = "too few" if int(counts[2]) < int(counts[1]) else "too many"
            return (
                f"has {fault} cells on line {line}, where the first row has {counts[1]}; "
                f"correct that line, {self._remedy}"
            )
        if "unterminated quote" in text:
            return f'has a cell on line {line} that begins with " and does not end with it'
        if "Maximum line size" in text:
            return f'has over 2 MB on line {line}; is a " left open?'
        if "when sniffing" in text or "invalid state" in text:
            return (
                'has a " left open, or mixed line endings (which '
                f"{self.flag}encoding utf-8 evens out), or is not a table of text"
            )
        return f"cannot be read: {text.partition(chr(10))[0]}"
