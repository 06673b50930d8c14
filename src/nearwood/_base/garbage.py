"""Sparing imports the garbage collector."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def uncollected() -> Iterator[None]:
    """For a block that makes many objects and keeps them, as importing Numba does.

    The collector would go through all of the process's objects, to find next to no garbage.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # the program's own frozen objects must stay so
            gc.freeze()
            gc.unfreeze()  # which makes the new objects old without going through them
        if was_enabled:
            gc.enable()
