"""What the readers of text share: every cell arrives as typed, the header's among them."""

import abc
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from .. import cells
from ..columns import remedy
from ..messages import counted, remark
from ..options import Dialect
from .table import Table

_SAMPLE_CELLS = 2**16


class TextTable(Table):
    has_header_row: bool

    def __init__(self, path: Path, dialect: Dialect, flag: str) -> None:
        if dialect.skip:  # said aloud, since --skip reaches both files
            remark(f"{path}: passing over {counted(dialect.skip, 'line')}")
        super().__init__(path, dialect, flag)

    @abc.abstractmethod
    def _rows(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        """As `_batches`, from the first row on."""

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        for number, batch in enumerate(self._rows(positions, rows)):
            yield [column[1:] for column in batch] if self.has_header_row and not number else batch

    def _numeric(self) -> list[int]:
        """Each column is judged by the first piece in which it has anything."""
        everything = range(len(self.schema))
        undecided, numeric = [at for at in everything if self.schema.names[at]], []
        verdicts = None
        for batch in self._read(list(everything), max(_SAMPLE_CELLS // len(everything), 2048)):
            verdicts = {at: cells.is_mostly_numbers(batch[at]) for at in undecided}
            numeric += [at for at in undecided if verdicts[at]]
            undecided = [at for at in undecided if verdicts[at] is None]
            if not undecided:
                break
        if verdicts is None:
            raise ValueError(f"{self.path} has no rows of data")
        return sorted(numeric)

    def _advice(self, cell: object, row: int) -> str:
        text, flag = str(cell), self.flag
        mark = "." if self.dialect.decimal == "," else ","
        if ";" in text:
            return f"is not a number; if ; parts the cells, pass {flag}delimiter ';'"
        if mark in text:
            return (
                f"is not a number; if {mark} is its decimal mark, pass {flag}decimal {mark} "
                "(thousands marks are not read)"
            )
        if row == 0 and not self.has_header_row:
            return f"is not a number; pass {flag}header for names, or {flag}skip LINES for a title"
        return super()._advice(cell, row)

    def _problem(self, error: Exception) -> str:
        if isinstance(error, UnicodeError):
            return (
                f"is not {self.dialect.encoding or 'UTF-8'} text; name its encoding, "
                f"such as {self.flag}encoding cp1252 or {self.flag}encoding utf-16"
            )
        return super()._problem(error)

    @property
    def _delimiter(self) -> str | None:
        given = self.dialect.delimiter
        return "\t" if given in ("tab", r"\t") else given

    @property
    def _remedy(self) -> str:
        return remedy(self.flag)

    @staticmethod
    def _schema(names: Iterable[str]) -> pa.Schema:
        return pa.schema([(name.strip(), pa.string()) for name in names])

    @staticmethod
    def _estimate_rows(path: Path) -> int:
        with path.open("rb") as file:
            top = file.read(2**18)
        return top.count(b"\n") * path.stat().st_size // max(len(top), 1)
