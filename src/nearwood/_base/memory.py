"""Refusing a result that cannot fit, since on Linux asking for it succeeds and using it kills."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .types import Array

_ALWAYS_FITS = 2**25
_CGROUPS = Path("/sys/fs/cgroup")
# For cgroups version 2 and version 1: the folder, the files that hold the limit and the usage,
# and the entry of memory.stat for page cache, which counts as used but can be dropped.
_CGROUP_FILES = (
    ("", "memory.max", "memory.current", "inactive_file"),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def require(size: int, what: str, advice: str) -> None:
    """Raise `MemoryError` unless `size` bytes are to be had."""
    if size > _ALWAYS_FITS and size > (free := available()):
        needed, free_now = (f"{min(count, 2**100) / 2**30:,.2f} GiB" for count in (size, free))
        raise MemoryError(f"{what} would take {needed}, and {free_now} is available; {advice}")


def available() -> int:
    """The least that the machine, the container and the process's own limit leave free."""
    import psutil  # here, since most programs never ask

    limits = [psutil.virtual_memory().available, *_free_in_containers()]
    if hasattr(psutil, "RLIMIT_AS"):  # only on the systems that enforce it
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            limits.append(limit - process.memory_info().vms)
    return max(0, min(limits))


def _free_in_containers() -> Iterator[int]:
    """What each Linux control group around this process leaves. psutil sees only the machine."""
    groups = {Path()}
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            groups.update([group, *group.parents])
    for group in groups:
        for root, limit, usage, cache in _CGROUP_FILES:
            folder = _CGROUPS / root / group
            with contextlib.suppress(KeyError, OSError, ValueError):  # no group, or no limit
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                entries = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield free + int(entries[cache])


def aligned_empty(length: int, dtype: type) -> Array:
    """An array that starts on a cache line, so that no vector in it straddles two."""
    room: Array = np.empty(length + 16, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][:length]
