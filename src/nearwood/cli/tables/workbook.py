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
_MOST_MEMORY = 2**32


class Workbook(Delimited):
    kind = "a workbook"

    def _as_file(self) -> Path:
        self._check_size()
        copy, room = self._scratch_file(), min(_MOST_MEMORY, memory.available())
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
            raise UnreadableError(said or "is damaged, or has a sheet too large for the memory")
        self.notes.append(f'the sheet "{said}"')
        self.dialect = replace(self.dialect, delimiter=",", quotes=True, encoding="utf-8")
        return copy

    def _check_size(self) -> None:
        if not zipfile.is_zipfile(self.path):
            return
        with zipfile.ZipFile(self.path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > min(_MOST_UNPACKED, _SMALL + _TIGHTEST_PACKING * self.path.stat().st_size):
            raise UnreadableError(
                f"would unpack to {size / 2**20:,.0f} MiB, which is too much; save the sheet as CSV"
            )
