"""Parting text into cells.

Python's strict reader defines the result, and knows the line of each fault. Arrow's is ten times
quicker but lets a stray quote swallow rows, so it gets only blocks in which it cannot go wrong.
"""

import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from ... import cells
from ...columns import remedy
from ..table import UnreadableError

SPACES = " "  # as a delimiter: any run of spaces and tabs
_LONGEST_LINE = 2**25
_ARROW_BLOCK = 2**21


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


def lines_of(file: TextIO) -> Iterator[str]:
    while line := file.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise UnreadableError(f"has a line of over {_LONGEST_LINE:,} characters")
        yield line


@dataclass
class Splitter:
    """Reads rows of `width` cells from a file, of which `line` lines are already read."""

    file: TextIO
    syntax: Syntax
    width: int
    line: int
    flag: str
    numeric: Sequence[int] = ()  # columns by which a row is recognised
    has_quoted: bool = False  # so far, in which case it is too late to take quotes for text
    tidy: Callable[[str], str] = str  # of a block; it must keep the lines' numbers

    def blocks(self, size: int) -> Iterator[list[pa.Array]]:
        """The columns of about `size` characters at a time. An empty cell is null."""
        while block := self.file.read(size):
            yield self.columns(self.tidy(block + next(lines_of(self.file), "")))

    def columns(self, block: str) -> list[pa.Array]:
        is_quoted = self.syntax.quotes is not False and '"' in block
        found = self._quickly(block, is_quoted)
        if found is None:
            return self._carefully(block)
        self.has_quoted |= is_quoted and _has(block, rf'(^|[\r\n{self._escaped}])"')
        self.line += block.count("\n")
        if "\r" in block:
            self.line += block.count("\r") - block.count("\r\n")
        return found

    def _quickly(self, block: str, is_quoted: bool) -> list[pa.Array] | None:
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
        names = list(map(str, range(self.width)))
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(block.encode()),
                arrow_csv.ReadOptions(column_names=names, block_size=_ARROW_BLOCK),
                arrow_csv.ParseOptions(delimiter=delimiter, quote_char='"' if is_quoted else False),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        found = [column.combine_chunks() for column in table.columns]
        return [pc.ascii_ltrim(column, " ") for column in found] if is_padded else found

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
                    lines.extend(itertools.islice(lines_of(self.file), 1))
                if taken == len(lines):
                    return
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
            elif (bare := lines[first].strip()) and not bare.startswith(("# ", "```")):
                raise UnreadableError(
                    f"has too {'few' if len(row) < self.width else 'many'} cells on line {number}: "
                    f"{len(row)}, not {self.width}; correct that line, {remedy(self.flag)}"
                )
        return rows

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether more than one of these would be a row, if quotes were text."""
        rows = replace(self.syntax, quotes=False).records(lines)
        return sum(len(row) == self.width and self._has_numbers(row) for row in rows) > 1

    def _has_numbers(self, row: list[str]) -> bool:
        found = [row[at].strip().lower() for at in self.numeric]
        return all(cells.is_like_coordinates(cell) or cell in cells.MISSING_WORDS for cell in found)

    @property
    def _escaped(self) -> str:
        return rf"\x{{{ord(self.syntax.delimiter):x}}}"


def _between_spaces(block: str, width: int) -> list[pa.Array] | None:
    whole = pa.array([block.replace("\r", "\n")], pa.string())
    lines = pc.ascii_trim_whitespace(pc.split_pattern(whole, "\n").flatten())
    rows = pc.ascii_split_whitespace(lines.filter(pc.not_equal(lines, "")))
    if (pc.list_value_length(rows).to_numpy() != width).any():
        return None
    flat = rows.flatten()
    return [flat.take(np.arange(at, len(flat), width)) for at in range(width)]


def _has(block: str, pattern: str) -> bool:
    return pc.match_substring_regex(pa.scalar(block), pattern).as_py()
