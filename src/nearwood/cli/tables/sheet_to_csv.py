"""A program that saves one sheet as CSV. It prints the sheet's name, or else what is wrong."""

import contextlib
import csv
import itertools
import re
import sys
from typing import Any

NO_READER = 3
_TOP_ROWS = 200
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d\s*|.*POINT.*", re.DOTALL)


class SheetError(Exception):
    """Worded to follow the file's name."""


def main(source: str, target: str, room: str, flag: str, wanted: str) -> int:
    try:
        import python_calamine as calamine
    except ImportError:
        return NO_READER
    with contextlib.suppress(ImportError, OSError, ValueError):  # not every system has limits
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (int(room), int(room)))
    try:
        sheet = _choose(calamine.load_workbook(source), wanted, flag)
        with open(target, "w", encoding="utf-8", newline="") as copy:
            rows = sheet.iter_rows(preserve_errors=True) if sheet.height else ()
            texts = (list(map(_text, row)) for row in rows)
            csv.writer(copy).writerows(row if any(row) else () for row in texts)  # or a blank line
    except SheetError as error:
        return _say(str(error), 1)
    except calamine.PasswordError:
        return _say("is protected by a password; save a copy without one", 1)
    except (calamine.CalamineError, OSError) as error:
        return _say(
            f"is damaged, or is not a workbook of the kind that its ending says ({error!s:.200})", 1
        )
    return _say(sheet.name, 0)


def _choose(book: Any, wanted: str, flag: str) -> Any:
    """The sheet that is named, or else the only one in sight that holds a table."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted:
        matches = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        if not matches and wanted.isdecimal() and int(wanted):
            matches = names[int(wanted) - 1 : int(wanted)]
        if not matches:
            raise SheetError(f'has no sheet "{wanted}", only {", ".join(names):.500}')
        return book.get_sheet_by_name(matches[0], load_merged_cells=False)
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    loaded = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown or names]
    filled = [sheet for sheet in loaded if sheet.height]
    tables = [sheet for sheet in filled if _has_points(sheet)] or filled
    if len(tables) > 1:
        listed = ", ".join(sheet.name for sheet in tables)
        raise SheetError(f"has several sheets ({listed:.500}); choose one with {flag}sheet NAME")
    if not tables:
        raise SheetError("has no rows of data")
    return tables[0]


def _has_points(sheet: Any) -> bool:
    """Whether any row near the top could hold coordinates, which a sheet of notes does not."""
    for row in itertools.islice(sheet.iter_rows(), _TOP_ROWS):
        found = [cell for cell in map(_text, row) if _NUMBER.fullmatch(cell)]
        if len(found) > 1 or "POINT" in "".join(found):
            return True
    return False


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(getattr(cell, "value", cell))  # an error, such as #N/A, has a value


def _say(words: str, status: int) -> int:
    sys.stdout.buffer.write(words.encode(errors="replace"))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
