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
from . import decimals, layout, totals
from .splitting import SPACES, Splitter, line_of

_HEAD_LINES, _HEAD_SIZE, _LONGEST_HEAD = 200, 2**17, 2**14  # the first two leave out comments
_SAMPLE_SIZE, _LARGEST_BLOCK = 2**17, 2**23  # bytes
_WIDEST = 2**16
_NOT_TEXT = {b"PK\3\4": "a workbook or a zip archive", b"PAR1": "Parquet", b"\x1f\x8b\x08": "gzip"}
_DELIMITERS = {";": "semicolons", "\t": "tabs", "|": "bars", SPACES: "spaces between cells"}


class Delimited(Table):
    kind = "a table of text"
    is_counted = False
    _has_told_of_totals = False

    def _open(self) -> pa.Schema:
        self._file = self._as_file()
        with self._text() as file:
            head = self._head(file)
        found = layout.find(head, self.dialect)
        if found is None:
            raise UnreadableError("has no rows of data")
        if found.width > _WIDEST:
            raise UnreadableError(f"has {found.width:,} columns, and the limit is {_WIDEST:,}")
        self._layout, names = found, self._names(found)
        if "\0" in "".join(found.names or found.first):
            raise UnicodeError
        self._top = found.start if names is None else found.end
        self._has_quoted = any(line.startswith('"') for line in head[found.start : self._top])
        rows = head[self._top :] or head
        self._line_length = max(sum(map(len, rows)) // len(rows), 1)
        self.expected_rows = self._file.stat().st_size // self._line_length

        with self._splitter() as splitter:
            self._first = next(splitter.blocks(_SAMPLE_SIZE), [])
        self._layout = replace(found, syntax=splitter.syntax)
        has_semicolons = found.syntax.delimiter == ";"
        self._marks = decimals.marks(self._first, has_semicolons, self.dialect.hints.decimal == ",")
        self._note(has_header=names is not None)
        return pa.schema([(name.strip(), pa.string()) for name in names or self._made_up_names()])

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
        """Lines without what is neither a row nor a fault."""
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

    def _sample(self, positions: list[int]) -> list[pa.Array]:
        return [self._first[at] for at in positions] if self._first else []

    def pieces(self, coordinates: Sequence[int], extras: Sequence[int] = ()) -> Iterator[RowBlock]:
        sources, start = self.sources(coordinates), 0
        # Numbers that are passed on get the marks that the output has.
        has_commas = any(self._decimal(at) == "," for at in sources)
        respelled = {at for at, mark in enumerate(self._marks) if has_commas and mark == ","}
        respelled |= {at for at in sources if self._decimal(at) == "," or self.dialect.decimal}
        for batch, is_last in self._with_ends(sources):
            with self._reporting():
                row = self._totals(batch, coordinates, start) if is_last else None
            if row is not None:
                if not self._has_told_of_totals:
                    remark(f"{self.name}: left out row {start + row} (from 0), which holds totals")
                self._has_told_of_totals, batch = True, [column[:row] for column in batch]
            if len(batch[0]):
                block = self.block(dict(enumerate(batch)), coordinates, extras, start)
                for place, at in enumerate(extras):
                    if at in respelled:
                        mark = self._decimal(at)
                        block.extras[place] = cells.respelled(batch[at], mark, self._is_mark_sure)
                yield block
            start += len(batch[0])

    def _with_ends(self, sources: list[int]) -> Iterator[tuple[list[pa.Array], bool]]:
        """Each batch, and whether no coordinates come next. Rows of totals stay together."""
        batches = self._read(self.own, self._piece_rows(sources))
        batch = next(batches, None)
        if batch is None:
            return
        for following in batches:
            if len(following[0]) <= totals.MOST_ROWS < len(batch[0]):
                batch = list(map(pa.concat_arrays, zip(batch, following, strict=True)))
                continue
            yield batch, all(following[at].null_count == len(following[at]) for at in sources)
            batch = following
        yield batch, True

    def _totals(self, batch: list[pa.Array], coordinates: Sequence[int], start: int) -> int | None:
        """The batch's first row of totals, if it ends with any."""
        plain = [at for at in coordinates if at < len(self.own)]
        is_filled = [batch[at].is_valid().to_numpy(zero_copy_only=False) for at in plain]
        if not plain or not (filled := np.flatnonzero(np.any(is_filled, axis=0))).size:
            return None
        suspects = totals.suspects(batch, filled[-totals.MOST_ROWS :].tolist())
        rows, labels = list(suspects), list(suspects.values())
        if not (plain := [at for at in plain if not any(at in own for own in labels)]):
            return None
        # A bad cell is reported in its turn, after any that come before it.
        with contextlib.suppress(ValueError):
            low = max(rows[0] - _HEAD_LINES, 0)
            end = self.block(
                {at: batch[at][low : rows[-1] + 1] for at in plain}, plain, (), 0
            ).points
            if labels[0] or totals.stands_out(end[-1], end[:-1]):
                pieces = Table.pieces(self, plain)
                above = (own.points[: max(start + rows[0] - own.start, 0)] for own in pieces)
                first = totals.first_of(end[np.subtract(rows, low)], labels, above)
                return None if first is None else rows[first]
        return None

    def _decimal(self, at: int) -> str | None:
        own = self._marks[at] if self._marks else None
        return self.dialect.decimal or own or ("," if "," in self._marks else ".")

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
