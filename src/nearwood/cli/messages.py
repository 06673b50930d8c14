"""Words for people. They go to standard error, so that standard output holds results alone."""

import os
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

_LISTED = 40


def remark(text: str) -> None:
    try:
        print(printable(text), file=sys.stderr, flush=True)
    except BrokenPipeError:  # nobody listens, but the work is still wanted
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """Send a stream nowhere, or Python would complain when it flushes it at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def printable(text: str) -> str:
    """One line on which a terminal will not act: control characters are spelled out."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)


def named(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str]) -> str:
    shown = [name[:60] for name in names if name] or ['""']
    return ", ".join(shown[:_LISTED] + ["..."] * (len(shown) > _LISTED))


def pastable(names: Iterable[str]) -> str:
    """Names as the value of an option such as --columns, quoted for a shell."""
    cells = ('"' + name.replace('"', '""') + '"' if "," in name else name for name in names)
    return shlex.quote(",".join(cells))
