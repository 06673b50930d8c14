"""Refusing a result that cannot fit, since on Linux asking for it succeeds and using it kills."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

_ALWAYS_FITS = 2**25
_CGROUPS = Path("/sys/fs/cgroup")
# Folder, limit, usage and the page cache that can be dropped, in versions 2 and 1.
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
    return max(0, min([2**46, *_machine(), *_container(), *_address_space()]))


def _number(path: str | Path, label: str) -> int:
    match = re.search(rf"^{label}:?\s+(\d+)", Path(path).read_text(), re.MULTILINE)
    return int(match[1] if match else "no such number")


def _machine() -> Iterator[int]:
    with contextlib.suppress(AttributeError, ValueError):
        yield os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):
        yield 1024 * _number("/proc/meminfo", "MemAvailable")


def _address_space() -> Iterator[int]:
    with contextlib.suppress(OSError, ValueError):
        used = 1024 * _number("/proc/self/status", "VmSize")
        yield _number("/proc/self/limits", "Max address space") - used


def _container() -> Iterator[int]:
    groups = {Path()}
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            groups.update([group, *group.parents])
    for group in groups:
        for root, limit, usage, cache in _CGROUP_FILES:
            folder = _CGROUPS / root / group
            with contextlib.suppress(OSError, ValueError):
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                yield free + _number(folder / "memory.stat", cache)
