"""Holding back the garbage collector where it would go through many objects, to find nothing."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    try:
        if was_enabled:  # or another thread's pause, ending just now, would last for ever
            gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """For a block that makes many objects and keeps them, as importing Numba does."""
    with paused():
        yield
        if not gc.get_freeze_count():  # the program's own frozen objects must stay so
            gc.freeze()
            gc.unfreeze()  # which makes the new objects old without going through them
