"""Holding back Ctrl-C while a kernel is compiled or loaded.

Python raises a signal's exception in whatever Python code runs next. In a compilation that is
often a callback from LLVM or a `__del__`, which drops the exception and leaves its work undone.
"""

import contextlib
import ctypes
import os
import signal
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

_ACTION_BYTES = 512  # more than any system's `struct sigaction`

_waiting: list[Callable[[], Any]] = []  # calls of the program's own handlers


@contextlib.contextmanager
def held_back() -> Iterator[None]:
    """Run the handlers of SIGINT and SIGTERM only in `deliver`, and when the block ends."""
    with contextlib.ExitStack() as restoring:
        restoring.callback(deliver)
        for number in (signal.SIGINT, signal.SIGTERM):
            if _handles_signals() and callable(handler := signal.getsignal(number)):
                _keep_native_handler(number, restoring)
                restoring.callback(signal.signal, number, handler)
                signal.signal(number, partial(_hold, handler))
        yield


def deliver() -> None:
    """Run the handlers of the signals that were held back. Call it where it is safe to raise."""
    if _waiting and _handles_signals():
        calls = _waiting.copy()
        _waiting.clear()
        for call in calls:
            call()


def _keep_native_handler(number: int, restoring: contextlib.ExitStack) -> None:
    """`signal.signal` also removes a handler that is not Python's, such as Polars' for Ctrl-C."""
    if os.name == "posix":
        sigaction, saved = ctypes.CDLL(None).sigaction, ctypes.create_string_buffer(_ACTION_BYTES)
        if sigaction(number, None, saved) == 0:
            restoring.callback(sigaction, number, saved, None)


def _hold(handler: Callable[..., Any], *arguments: Any) -> None:
    _waiting.append(partial(handler, *arguments))


def _handles_signals() -> bool:
    return threading.current_thread() is threading.main_thread()
