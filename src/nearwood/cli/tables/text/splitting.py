"""Parting UTF-8 text into cells.

Python's strict reader defines the result, and knows the line of each fault. Arrow's is ten times
quicker but lets a stray quote swallow rows, so it gets only blocks in which it cannot go wrong.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ... import cells
from ...header import remedy
from ..table import UnreadableError
from . import notes

SPACES = " "  # as a delimiter: any run of spaces and tabs
_LONGEST_LINE = 2**25
_ARROW_BLOCK = 2**21  # bytes for each thread
_MOST_BLANK, _BLANK_A_ROW = 2**22, 2**8  # bytes; a small gzip file may hold gigabytes of them
_LINE_END = re.compile(rb"[\r\n]")
_NO_ROW = re.compile(r"\s*($|# |```|[-=]{3}[-=+|\s]*$)")  # a blank line, a comment or a rule


@dataclass(frozen=True)
class Syntax:
    """`quotes` is None where nobody has said whether a cell may be quoted."""

    delimiter: str
    quotes: bool | None = None
    is_padded: bool = False  # spaces follow the delimiter

    def records(self, lines: Iterable[str], *, strict: bool = True) -> Iterator[list[str]]:
        csv.field_size_limit(_LONGEST_LINE)
        if self.delimiter == SPACES:  # R writes a quote within a cell as \"
            lines = (line.replace("\t", " ").replace('\\"', '""').strip() + "\n" for line in lines)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_NONE if self.quotes is False else csv.QUOTE_MINIMAL,
            skipinitialspace=self.is_padded or self.delimiter == SPACES,
            strict=strict,
        )


def line_of(file: io.BufferedReader) -> bytes:
    """The next line, or the rest of it. Unlike with `readline`, a lone \\r ends it too."""
    line = bytearray()
    while not line.endswith((b"\r", b"\n")) and (ahead := file.peek()):
        end = _LINE_END.search(ahead)
        line += file.read(end.end() if end else len(ahead))
        if len(line) > _LONGEST_LINE:
            raise UnreadableError(f"has a line of over {_LONGEST_LINE:,} bytes")
    if line.endswith(b"\r") and file.peek().startswith(b"\n"):
        line += file.read(1)
    return bytes(line)


def blocks_of(file: io.BufferedReader, size: int) -> Iterator[bytes]:
    """Whole lines, about `size` bytes at a time."""
    while block := file.read(size):
        yield block + line_of(file)


@dataclass
class Splitter:
    """Reads rows of `width` cells from a file, of which `line` lines are already read."""

    file: io.BufferedReader
    syntax: Syntax
    width: int
    line: int
    flag: str
    numeric: Sequence[int] = ()  # columns by which a row is recognised
    has_quoted: bool = False  # so far, in which case it is too late to take quotes for text
    tidy: Callable[[bytes], bytes] = bytes  # of a block; it must keep the lines' numbers
    first_note: str = ""  # below the table, once its end is reached
    _blank: int = 0  # bytes of the lines that were passed over
    _row_count: int = 0

    def blocks(self, size: int) -> Iterator[list[pa.Array]]:
        """The columns of about `size` bytes at a time. An empty cell is null."""
        size = min(size, _ARROW_BLOCK * pa.cpu_count())  # so that the same memory serves again
        for block in blocks_of(self.file, size):
            columns = self.columns(self.tidy(self._without_notes(block)))
            self._row_count += len(columns[0])
            if self._blank > _MOST_BLANK + _BLANK_A_ROW * self._row_count:
                raise UnreadableError(
                    f"has over {_MOST_BLANK >> 20} MiB of blank lines and comments; remove them"
                )
            yield columns

    def columns(self, block: bytes) -> list[pa.Array]:
        is_quoted = self.syntax.quotes is not False and b'"' in block
        found = self._quickly(block, is_quoted)
        if found is None:
            return self._carefully(block.decode())
        self.has_quoted |= is_quoted and _has(block, rf'(^|[\r\n{self._escaped}])"')
        lines = _line_count(block)
        self.line, self._blank = self.line + lines, self._blank + lines - len(found[0])
        return found

    def _without_notes(self, block: bytes) -> bytes:
        """A block that does not end in a row is read on: to the next row, or to the file's end."""
        finder, last = notes.Finder(self._split, self.width, self.numeric), notes.last_lines(block)
        more: list[bytes] = []
        if not (last and self.numeric):
            return block
        while len(more) < notes.MOST_LINES and not finder.is_row(last[-1]):
            if not (line := line_of(self.file)):
                self.first_note, found = finder.among(last)
                return b"".join([block, *more]).removesuffix(found)
            more.append(line)
            last.append(line)
        return b"".join([block, *more])

    def _split(self, line: bytes) -> list[str]:
        return next(self.syntax.records([line.decode(errors="replace")], strict=False))

    def _quickly(self, block: bytes, is_quoted: bool) -> list[pa.Array] | None:
        delimiter, is_padded = self.syntax.delimiter, self.syntax.is_padded
        if self.width == 1 or not delimiter.isascii():
            return None
        if delimiter == SPACES:
            return None if is_quoted else _between_spaces(block, self.width)
        if is_quoted:  # each quoted cell must be closed, and on its own line
            ends = rf"\r\n{self._escaped}"
            cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{ends}][^{ends}]*)?'
            if is_padded or not _has(block, rf"\A(?:{cell}[{ends}])*{cell}\z"):
                return None
        found = _by_arrow(block, self.width, delimiter, is_quoted)
        return [pc.ascii_ltrim(column, " ") for column in found] if found and is_padded else found

    def _carefully(self, block: str) -> list[pa.Array]:
        lines = io.StringIO(block, newline="").readlines()
        try:
            rows = self._rows(lines, self.syntax)
            self.has_quoted |= '"' in block
        except UnreadableError as error:
            # Where tabs or bars part the cells, many programs never quote.
            if self.has_quoted or self.syntax.quotes or self.syntax.delimiter not in "\t|":
                raise
            self.syntax = replace(self.syntax, quotes=False)
            try:
                rows = self._rows(lines, self.syntax)
            except UnreadableError:
                raise error from None
        self.line += len(lines)
        columns = zip(*rows, strict=True) if rows else [()] * self.width
        return [pa.array([cell or None for cell in column], pa.string()) for column in columns]

    def _rows(self, lines: list[str], syntax: Syntax) -> list[list[str]]:
        """A quoted cell may go on past the last of `lines`, to which the rest is then added."""
        taken = 0

        def feed() -> Iterator[str]:
            nonlocal taken
            while True:
                if taken == len(lines):
                    if not (line := line_of(self.file)):
                        return
                    lines.append(line.decode())
                taken += 1
                yield lines[taken - 1]

        rows, records = [], syntax.records(feed())
        while (first := taken) < len(lines):
            number = self.line + first + 1
            try:
                row = next(records)
            except csv.Error:
                raise UnreadableError(
                    f'has a " that is left open, or closed in mid-cell, on line {number}; '
                    f"correct that line, or pass {self.flag}no-quotes"
                ) from None
            if taken > first + 1 and not syntax.quotes and self._are_rows(lines[first:taken]):
                raise UnreadableError(
                    f"has quotes that make one row of lines {number} to {self.line + taken}; "
                    f"pass {self.flag}no-quotes if they are rows, or else {self.flag}quotes"
                )
            if len(row) == self.width and (self.width > 1 or lines[first].strip()):
                rows.append(row)
            elif _NO_ROW.match(lines[first]):
                self._blank += len(lines[first])
            else:
                raise UnreadableError(
                    f"has too {'few' if len(row) < self.width else 'many'} cells on line {number}: "
                    f"{len(row)}, not {self.width}; correct that line, {remedy(self.flag)}"
                )
        return rows

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether more than one of these would be a row, if quotes were text."""
        if self.syntax.delimiter != SPACES:  # a quick look, which clears most
            lines = [own for own in lines if own.count(self.syntax.delimiter) == self.width - 1]
        if len(lines) < 2:
            return False
        rows = replace(self.syntax, quotes=False).records(lines)
        return sum(len(row) == self.width and self._has_numbers(row) for row in rows) > 1

    def _has_numbers(self, row: list[str]) -> bool:
        found = [row[at].strip().lower() for at in self.numeric]
        return all(cells.is_like_coordinates(cell) or cell in cells.MISSING_WORDS for cell in found)

    @property
    def _escaped(self) -> str:
        return rf"\x{{{ord(self.syntax.delimiter):x}}}"


def _by_arrow(block: bytes, width: int, delimiter: str, is_quoted: bool) -> list[pa.Array] | None:
    """None unless the block is UTF-8, with `width` cells on each line."""
    names, is_shared = list(map(str, range(width))), pa.cpu_count() > 1
    size = _ARROW_BLOCK if is_shared else len(block) + 1
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(column_names=names, use_threads=is_shared, block_size=size),
            arrow_csv.ParseOptions(delimiter=delimiter, quote_char='"' if is_quoted else False),
            arrow_csv.ConvertOptions(
                check_utf8=not block.isascii(),
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [own.chunk(0) if own.num_chunks == 1 else own.combine_chunks() for own in table.columns]


def _between_spaces(block: bytes, width: int) -> list[pa.Array] | None:
    found = None if b"\t" in block else _by_arrow(block, width, " ", is_quoted=False)
    if found and not any(column.null_count for column in found):  # so the spaces are single
        return found
    whole = pa.array([block.replace(b"\r", b"\n").decode()], pa.string())
    lines = pc.ascii_trim_whitespace(pc.split_pattern(whole, "\n").flatten())
    rows = pc.ascii_split_whitespace(lines.filter(pc.not_equal(lines, "")))
    if (pc.list_value_length(rows).to_numpy() != width).any():
        return None
    flat = rows.flatten()
    return [flat.take(np.arange(at, len(flat), width)) for at in range(width)]


def _line_count(block: bytes) -> int:
    codes = np.frombuffer(block, np.uint8)  # several times quicker than `block.count`
    ends = codes == ord("\n")
    if b"\r" in block:
        returns = codes == ord("\r")
        ends[1:] &= ~returns[:-1]
        ends |= returns
    return int(np.count_nonzero(ends))


def _has(block: bytes, pattern: str) -> bool:
    return pc.match_substring_regex(pa.scalar(block), pattern).as_py()
