"""Telling a person who is waiting that a kernel is being compiled."""

import contextlib
import sys
import threading
from collections.abc import Iterator

_SECONDS_OF_SILENCE = 1.0
_NOTICE = "nearwood: compiling a kernel for this kind of job; later runs will reuse it.\n"


@contextlib.contextmanager
def if_slow() -> Iterator[None]:
    """Write one line if the block takes long, on a terminal or in a notebook only."""
    timer = threading.Timer(_SECONDS_OF_SILENCE, lambda: sys.stderr.write(_NOTICE))
    if _is_watched(sys.stderr):
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _is_watched(stream: object) -> bool:
    with contextlib.suppress(AttributeError, ValueError):  # there may be none, or it may be closed
        return type(stream).__module__.startswith("ipykernel") or stream.isatty()  # type: ignore[attr-defined]
    return False
