"""A sheet of an Excel or OpenDocument workbook, read as the CSV file that it would be saved as."""

import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

from ..._base import memory
from . import sheet_to_csv
from .table import UnreadableError
from .text import Delimited

_MOST_UNPACKED = 2**30  # a full sheet of twenty columns stays below it
_SMALL, _TIGHTEST_PACKING = 2**26, 200  # real sheets shrink by up to 30 times
# The reader keeps every cell up to the last one, so a stray cell far out may ask for gigabytes.
_LEAST_MEMORY, _MEMORY_A_BYTE = 2**28, 32
_TOO_LARGE = "is damaged, or has a sheet too large for the memory, perhaps for a stray cell far out"


class Workbook(Delimited):
    kind = "a workbook"

    def _as_file(self) -> Path:
        room = min(_LEAST_MEMORY + _MEMORY_A_BYTE * self._unpacked_size(), memory.available())
        copy = self._scratch_file()
        arguments = [str(self.path), str(copy), str(room), self.flag, self.dialect.sheet or ""]
        # A process of its own, because the reader aborts when a sheet asks for too much memory.
        done = subprocess.run(
            [sys.executable, "-P", sheet_to_csv.__file__, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        said = done.stdout.decode()
        if done.returncode == sheet_to_csv.NO_READER:
            raise ModuleNotFoundError(name="python_calamine")
        if done.returncode:
            raise UnreadableError(said or _TOO_LARGE)
        self.notes.append(f'the sheet "{said}"')
        self.dialect = replace(self.dialect, delimiter=",", quotes=True, encoding="utf-8")
        return copy

    @property
    def _is_mark_sure(self) -> bool:
        """Number cells are saved with a point, so --decimal , cannot make it a thousands mark."""
        return self.dialect.decimal == "."

    def _unpacked_size(self) -> int:
        if not zipfile.is_zipfile(self.path):
            return self.path.stat().st_size
        with zipfile.ZipFile(self.path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > min(_MOST_UNPACKED, _SMALL + _TIGHTEST_PACKING * self.path.stat().st_size):
            raise UnreadableError(
                f"would unpack to {size / 2**20:,.0f} MiB, which is too much; save the sheet as CSV"
            )
        return size
