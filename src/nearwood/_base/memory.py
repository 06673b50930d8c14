"""Refusing a result that cannot fit, since on Linux asking for it succeeds and using it kills."""

import numpy as np

from .types import Array

_ALWAYS_FITS = 2**25


def require(size: int, what: str, advice: str) -> None:
    """Raise `MemoryError` unless `size` bytes are to be had."""
    if size > _ALWAYS_FITS and size > (free := available()):
        needed, free_now = (f"{min(count, 2**100) / 2**30:,.2f} GiB" for count in (size, free))
        raise MemoryError(f"{what} would take {needed}, and {free_now} is available; {advice}")


def available() -> int:
    """The least that the machine, the container and the process's own limit leave free."""
    # Here, since most programs never ask.
    import proclimits
    import psutil

    limits = [psutil.virtual_memory().available]
    if (container := proclimits.get_memory_budget()) is not None:
        limits.append(container.available)
    if hasattr(psutil, "RLIMIT_AS"):  # only on the systems that enforce it
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            limits.append(limit - process.memory_info().vms)
    return max(0, min(limits))


def aligned_empty(length: int, dtype: type) -> Array:
    """An array that starts on a cache line, so that no vector in it straddles two."""
    room: Array = np.empty(length + 16, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][:length]
