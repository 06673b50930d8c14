"""CSV, TSV and the like. Every cell arrives as text, as it was typed."""

import codecs
import contextlib
import gzip
import io
import itertools
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ... import cells
from ...messages import counted, remark
from ...options import STANDARD_INPUT
from ..table import RowBlock, Table, UnreadableError, numbered
from . import decimals, layout, padding, totals
from .splitting import SPACES, Splitter, line_of

_HEAD_LINES, _HEAD_SIZE = 200, 2**17  # in which the table is looked for
_LONGEST_HEAD = 2**14  # lines, with comments and blank ones
_SAMPLE_SIZE, _LARGEST_BLOCK = 2**17, 2**23  # bytes
_NOT_TEXT = {b"PK\3\4": "a workbook or a zip archive", b"PAR1": "Parquet", b"\x1f\x8b\x08": "gzip"}
_DELIMITERS = {";": "semicolons", "\t": "tabs", "|": "bars", SPACES: "spaces between cells"}


class Delimited(Table):
    kind = "a table of text"
    is_counted = False

    def _open(self) -> pa.Schema:
        self._file = self._as_file()
        self._told: set[str] = set()
        with self._text() as file:
            head = self._head(file)
        found = layout.find(head, self.dialect)
        if found is None:
            raise UnreadableError("has no rows of data")
        if found.width > cells.MOST_IN_A_ROW:
            raise UnreadableError(
                f"has {found.width:,} columns, and the limit is {cells.MOST_IN_A_ROW:,}"
            )
        self._layout, names = found, self._names(found)
        if "\0" in "".join(found.names or found.first):
            raise UnicodeError
        self._top = found.start if names is None else found.end
        self._has_quoted = any(line.startswith('"') for line in head[found.start : self._top])
        if found.may_lack_last_name(self._has_quoted):
            raise UnreadableError(
                f"has {found.width - 1} names for {found.width} columns; add the one that is "
                "missing, at the start of the header or at its end"
            )
        rows = head[self._top :] or head
        self._line_length = max(sum(map(len, rows)) // len(rows), 1)
        self.expected_rows = self._file.stat().st_size // self._line_length

        with self._splitter() as splitter:
            self._first = next(splitter.blocks(_SAMPLE_SIZE), [])
        self._layout = replace(found, syntax=splitter.syntax)
        schema = pa.schema([(name.strip(), pa.string()) for name in names or self._made_up_names()])
        hint = self.dialect.hints.decimal
        self._marks = decimals.marks(self._first, schema.names, found.syntax.delimiter, hint == ",")
        if decimals.DOUBT in self._marks:
            self.dialect = replace(self.dialect, decimal=self.dialect.decimal or hint)
        self._note(has_header=names is not None)
        return schema

    def _as_file(self) -> Path:
        return self.path

    def _scratch_file(self) -> Path:
        """A file that is removed with the table."""
        folder = tempfile.mkdtemp(prefix="nearwood-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder, "table.csv")

    @contextlib.contextmanager
    def _text(self) -> Iterator[io.BufferedReader]:
        """The file as UTF-8, after any byte-order mark."""
        opener: Any = gzip.open if self._file.suffix.lower() == ".gz" else open
        with opener(self._file, "rb") as raw:
            file = raw
            if encoding := self.dialect.encoding:
                file = pa.transcoding_input_stream(pa.input_stream(raw), encoding, "utf-8")
            file = io.BufferedReader(file)
            if file.peek().startswith(codecs.BOM_UTF8):
                file.read(len(codecs.BOM_UTF8))
            yield file

    def _head(self, file: io.BufferedReader) -> list[str]:
        for mark, kind in _NOT_TEXT.items():
            if file.peek().startswith(mark):
                raise UnreadableError(f"is {kind}, not text; pass a file with the right ending")
        lines = iter(lambda: line_of(file), b"")
        head = ["\n" for _ in itertools.islice(lines, self.dialect.skip or 0)]
        count = size = 0
        for line in itertools.islice(lines, _LONGEST_HEAD):
            head.append(self._tidy(line).decode())
            count, size = count + (line[0] not in b"#\r\n"), size + len(line)
            if count >= _HEAD_LINES or (size > _HEAD_SIZE and count > 3):
                break
        return head

    def _tidy(self, block: bytes) -> bytes:
        """A format's chance to blank out what is no row, such as its comments."""
        return block

    def _names(self, found: layout.Layout) -> Sequence[str] | None:
        """The header, if there is one. A first row that may be data is refused later, if used."""
        if found.names:
            return found.names
        header = self.dialect.header
        if header is None and found.syntax.delimiter == SPACES:
            header = None if not all(map(cells.is_like_number, found.first)) else False
            self.is_array = header is False and found.width <= 3
        if header is None:
            header = self.dialect.hints.header
        self.is_named, self.is_assumed = header is not False, header is None
        return found.first if self.is_named else None

    def _made_up_names(self) -> list[str]:
        return numbered(self._layout.width)

    def _note(self, has_header: bool) -> None:
        found, delimiter = self._layout, self._layout.syntax.delimiter
        above = "the header" if has_header else "the first row"
        notes = {
            _DELIMITERS.get(delimiter, f"{delimiter} between cells"): delimiter != ",",
            "decimal commas": self.dialect.decimal == "," or "," in self._marks,
            "quotes as text": found.syntax.quotes is False,
            "no header": not has_header,
            f"{counted(found.start, 'line')} above {above} skipped": (
                found.has_title or self.dialect.skip
            ),
            "a row of units skipped": found.has_units,
            "row names in the first column": found.has_row_names,
        }
        self.notes += [note for note, applies in notes.items() if applies]

    @contextlib.contextmanager
    def _splitter(self) -> Iterator[Splitter]:
        found = self._layout
        with self._text() as file:
            for _ in range(self._top):
                self._tidy(line_of(file))
            yield Splitter(
                file,
                found.syntax,
                found.width,
                self._top,
                self.flag,
                found.numeric,
                self._has_quoted,
                self._tidy,
            )

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        with self._splitter() as splitter:
            for block in splitter.blocks(min(rows * self._line_length, _LARGEST_BLOCK)):
                yield [block[at] for at in positions]
        if splitter.first_note:
            self._tell(f'left out the notes below the table ("{splitter.first_note:.40}")')

    def _tell(self, words: str) -> None:
        """Once, however often the file is read."""
        if words not in self._told:
            remark(f"{self.name}: {words}")
        self._told.add(words)

    def _sample(self, positions: list[int]) -> list[pa.Array]:
        return [self._first[at] for at in positions] if self._first else []

    def pieces(self, coordinates: Sequence[int], extras: Sequence[int] = ()) -> Iterator[RowBlock]:
        sources, start = self.sources(coordinates), 0
        respelled, rows = self._respelled(sources), self._piece_rows(sources)
        batches = self._read(self.own, rows)
        if len(sources) < len(self.own):  # or else ",," is how a missing point is written
            batches = padding.without(batches, rows, self._tell)
        for batch, is_last in totals.with_ends(batches, sources):
            if is_last and self.dialect.totals is not False:
                with self._reporting():
                    row = self._totals(batch, coordinates, start)
                if row is not None:
                    self._tell(f"left out row {start + row} (from 0), which holds totals")
                    batch = [column[:row] for column in batch]
            if len(batch[0]):
                block = self.block(dict(enumerate(batch)), coordinates, extras, start)
                for place, at in enumerate(extras):
                    if at in respelled:
                        mark = self._decimal(at)
                        block.extras[place] = cells.respelled(batch[at], mark, self._is_mark_sure)
                yield block
            start += len(batch[0])

    def _respelled(self, sources: list[int]) -> set[int]:
        """The columns whose numbers are passed on as the output writes them, with a point."""
        found = {at for at in sources if self._decimal(at) == "," or self.dialect.decimal}
        if any(self._decimal(at) == "," for at in sources):
            found |= {at for at, mark in enumerate(self._marks) if mark == ","}
        if self.dialect.decimal:
            found |= {at for at, mark in enumerate(self._marks) if mark == decimals.DOUBT}
        return found

    def _totals(self, batch: list[pa.Array], coordinates: Sequence[int], start: int) -> int | None:
        """The batch's first row of totals, if it ends with any."""
        plain = [at for at in coordinates if at < len(self.own)]
        if not plain or not (filled := padding.filled_rows([batch[at] for at in plain])).size:
            return None
        suspects = totals.suspects(batch, filled[-totals.MOST_ROWS :].tolist())
        rows, labels = list(suspects), list(suspects.values())
        if not (plain := [at for at in plain if not any(at in own for own in labels)]):
            return None
        low = max(rows[0] - _HEAD_LINES, 0)
        last = [column[low : rows[-1] + 1] for column in batch]
        is_expected = self.dialect.totals or (len(last[0]) > 1 and totals.lacks_name(last))
        # A bad cell is reported in its turn, after any that come before it.
        with contextlib.suppress(ValueError):
            points = self.block(dict(enumerate(last)), plain, (), 0).points
            if labels[0] or is_expected or totals.may_be_sum(points):
                pieces = Table.pieces(self, plain)
                above = (own.points[: max(start + rows[0] - own.start, 0)] for own in pieces)
                ends = points[np.subtract(rows, low)]
                first = totals.first_of(ends, labels, above, is_expected, self.flag)
                return None if first is None else rows[first]
        return None

    def _decimal(self, at: int) -> str | None:
        """In doubt it is a comma, with which 1.200 is refused."""
        own = self._marks[at] or ("," if "," in self._marks else ".")
        return self.dialect.decimal or own.replace(decimals.DOUBT, ",")

    def check_mark(self, at: int) -> None:
        if at in self.own and self._marks[at] == decimals.DOUBT and not self.dialect.decimal:
            name = self.schema.names[at]
            raise ValueError(
                f'{self.name}: "{name}" has numbers like 1.200, which {self._two_ways}'
            )

    def _numeric(self) -> list[int]:
        """Each column is judged by the first piece in which it has anything."""
        undecided, numeric = [at for at in self.own if self.schema.names[at]], []
        verdicts = None
        for batch in self._read(self.own, max(_SAMPLE_SIZE // self._line_length, 2048)):
            verdicts = {at: cells.is_mostly_numbers(batch[at]) for at in undecided}
            numeric += [at for at in undecided if verdicts[at]]
            undecided = [at for at in undecided if verdicts[at] is None]
            if not undecided:
                break
        if verdicts is None:
            raise ValueError(f"{self.name} has no rows of data")
        return sorted(numeric)

    def _advice(self, cell: str, row: int) -> str:
        if ";" in cell:
            return f"is not a number; if ; parts the cells, pass {self.flag}delimiter ';'"
        if row == 0 and not any(map(str.isdigit, cell)):
            return (
                f"is not a number; correct it, or if the table begins lower, pass {self.flag}skip "
                "LINES"
            )
        return super()._advice(cell, row)

    def _problem(self, error: BaseException) -> str:
        if isinstance(error, UnicodeError):
            return (
                f"is not {self.dialect.encoding or 'UTF-8'} text; name its encoding, "
                f"such as {self.flag}encoding cp1252 or {self.flag}encoding utf-16"
            )
        if type(error) is LookupError:
            return f"cannot be read: {error}"
        return super()._problem(error)


class Piped(Delimited):
    """Standard input, or a pipe. It comes only once, so it is kept in a temporary file."""

    def _as_file(self) -> Path:
        copy = self._scratch_file()
        with contextlib.ExitStack() as stack:
            is_standard = self.path == STANDARD_INPUT
            source = sys.stdin.buffer if is_standard else stack.enter_context(self.path.open("rb"))
            shutil.copyfileobj(source, stack.enter_context(copy.open("wb")))
        return copy
