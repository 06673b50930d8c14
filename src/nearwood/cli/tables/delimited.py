"""CSV and TSV. DuckDB finds the delimiter; nothing else is guessed, and every cell is text.

Columns are known to it by number and the file as a parameter, so no name ever becomes SQL.
"""

import glob
import gzip
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from .table import UnreadableError, numbered
from .text import TextTable

_MOST_THREADS = 4  # each holds tens of megabytes of the file
# Left to itself, DuckDB drops or merges rows that it takes for titles, comments or quoted text.
# Errors are ignored only here, so that they are met while reading, with their line numbers.
_SNIFF = """SELECT Delimiter, len(Columns) FROM sniff_csv($path, skip = $skip, header = false,
    comment = '', quote = '"', escape = '"', all_varchar = true, ignore_errors = true"""


class Delimited(TextTable):
    def _open(self) -> pa.Schema:
        self.has_header_row = self.is_named = self.dialect.header is not False
        self.is_assumed = self.dialect.header is None
        # DuckDB reads gzip itself, but can take a file that is cut short for a whole one.
        path = self._as_utf8() if self.dialect.encoding or self.path.suffix == ".gz" else self.path
        self._pattern, self._skip = glob.escape(str(path.absolute())), self.dialect.skip or 0
        self.expected_rows = self._estimate_rows(path)
        sniff, given = _SNIFF, {"path": self._pattern, "skip": self._skip}
        if self._delimiter:
            sniff, given = f"{sniff}, delim = $delimiter", given | {"delimiter": self._delimiter}
        with _connect() as connection:
            [(self._found, self._width)] = connection.execute(f"{sniff})", given).fetchall()
            first = self._relation(connection).limit(1).fetchall()
        if not first:
            raise UnreadableError("has no rows of data")
        names = [cell or "" for cell in first[0]]
        if "\0" in "".join(names):
            raise UnicodeError
        return self._schema(names if self.is_named else numbered(self._width))

    def _as_utf8(self) -> Path:
        folder = tempfile.mkdtemp(prefix="nearwood-")
        weakref.finalize(self, shutil.rmtree, folder)
        copy, opener = Path(folder, "utf8.csv"), gzip.open if self.path.suffix == ".gz" else open
        with (
            opener(self.path, "rt", encoding=self.dialect.encoding or "utf-8") as source,
            copy.open("w", encoding="utf-8") as target,
        ):
            shutil.copyfileobj(source, target)
        return copy

    def _relation(self, connection: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
        return connection.read_csv(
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

    def _rows(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        with _connect() as connection:
            chosen = self._relation(connection).select(*(f"c{at}" for at in positions))
            for batch in chosen.to_arrow_reader(rows):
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


def _connect() -> duckdb.DuckDBPyConnection:
    """A connection that downloads nothing, prints nothing and leaves no files behind."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
            "threads": min(pa.cpu_count(), _MOST_THREADS),
        }
    )
    connection.execute("SET enable_progress_bar = false")
    return connection
