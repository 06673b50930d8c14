"""The memory that searches work in. Kernels allocate nothing, so it is made for them here.

Allocating it takes longer than a small search, so workspaces are kept and lent out again.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .._base.memory import aligned_empty
from .._base.types import Array
from .._kernels.collect.candidates import Candidates, candidates_in, room_for_candidates
from .._kernels.collect.nearest import Nearest
from .._kernels.collect.nearest_k import NearestK
from .._kernels.collect.within import ENTRY, Within
from .._kernels.layout import LANES
from .._kernels.search.traverse import STACK_ROOM, Scratch
from .._kernels.simd.networks import COLUMNS
from ..results import Neighbors

Part = TypeVar("Part")

_LARGEST_KEPT = 1024  # the number of axes, or k
_MOST_PARTS = 8
_ENTRIES_PER_SLOT = 2048
_NO_LOG = np.empty(0, ENTRY)


class Workspace:
    """Room for the collector of one thread. It holds `slots` queries at a time."""

    def __init__(self, slots: int, is_for_scan: bool = False) -> None:
        self.slots, self.is_for_scan = slots, is_for_scan
        self.floats, self.integers = np.empty(_padded(slots)), np.empty(_padded(slots), np.int64)
        self._parts: dict[Any, Any] = {}

    def part(self, make: Callable[[int, int], Part], size: int = 0) -> Part:
        """`make(slots, size)`, kept for the next search."""
        if (part := self._parts.get((make, size))) is None:
            if len(self._parts) == _MOST_PARTS:
                self._parts.clear()
            part = self._parts[make, size] = make(self.slots, size)
        return part

    def nearest(
        self, out: Neighbors, k: int, shrink: float, queries: int, merges: bool = False
    ) -> Nearest | NearestK:
        """A collector that fills `out` with at most `k` neighbours a query, or merges them in."""
        if out.indices.shape[1] == 1 and not self.is_for_scan:
            return Nearest(*out, shrink, merges, self.floats, self.integers)
        shrink = 1.0 if self.is_for_scan else shrink  # its lower bounds allow no more approximation
        if k > _LARGEST_KEPT:
            return NearestK(*out, shrink, merges, _candidates(min(queries, self.slots), k))
        return NearestK(*out, shrink, merges, self.part(_candidates, k))

    def counter(self, counts: Array) -> Within:
        """A collector that adds to `counts`, and logs nothing."""
        return Within(counts, self.integers, _NO_LOG, self.integers)

    def log(self) -> Array:
        return self.part(_log)


@functools.lru_cache(maxsize=16)
def _idle(axes: int) -> list[tuple[Workspace, Scratch]]:
    return []


def borrow(axes: int) -> tuple[Workspace, Scratch]:
    try:
        return _idle(axes).pop()
    except IndexError:
        stacks = np.zeros(LANES * STACK_ROOM, np.int32), np.empty(LANES * STACK_ROOM)
        return Workspace(LANES), Scratch(np.zeros((axes, LANES)), *stacks)


def give_back(borrowed: tuple[Workspace, Scratch]) -> None:
    if (axes := len(borrowed[1].queries)) <= _LARGEST_KEPT:
        _idle(axes).append(borrowed)


def bytes_for_candidates(k: int, queries: int) -> int:
    """At most how much the lists and tables of one thread take."""
    return k * (32 * min(queries + COLUMNS, LANES) + 1100)


def _candidates(slots: int, k: int) -> Candidates:
    integers, floats = room_for_candidates(slots, k)
    rooms = aligned_empty(integers, np.int32), aligned_empty(floats, np.float64)
    return candidates_in(*rooms, slots, k)


def _log(slots: int, _: int) -> Array:
    return np.empty(_ENTRIES_PER_SLOT * _padded(slots), ENTRY)


def _padded(slots: int) -> int:
    return slots + -slots % LANES
