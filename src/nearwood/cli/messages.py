"""Words for people. They go to standard error, so that standard output holds results alone."""

import shlex
import sys
from collections.abc import Iterable

_LISTED = 40


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """One line on which a terminal will not act: control characters are spelled out."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str]) -> str:
    shown = [name[:60] or '""' for name in names]
    return ", ".join(shown[:_LISTED] + ["..."] * (len(shown) > _LISTED))


def pastable(names: Iterable[str]) -> str:
    """Names as the value of an option such as --columns, quoted for a shell."""
    cells = ('"' + name.replace('"', '""') + '"' if "," in name else name for name in names)
    return shlex.quote(",".join(cells))
