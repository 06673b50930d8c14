"""The small map of the pieces that every task carries: how space is cut, and what lies where.

All coordinates here are embedded, as `Metric.embed` gives them.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.types import MISSING, Array
from .._internal import RegionTree, routing
from ..metrics import Metric
from ..results import offsets_of

Groups = dict[int, Array]  # for each piece that has any, its rows of a block, ascending


class Cuts(NamedTuple):
    """The planes between the pieces. Points on a plane are divided by their row numbers."""

    axes: Array
    coordinates: Array
    rows: Array

    @classmethod
    def of(cls, sample: Array, rows: Array, pieces: int) -> "Cuts":
        """Cuts that give each piece an equal share of a sample, which is in order of row."""
        cuts = cls(np.zeros(pieces, np.int64), np.zeros(pieces), np.zeros(pieces, np.int64))

        def divide(low: int, high: int, members: Array) -> None:
            middle = (low + high) // 2
            if middle == low:
                return
            part = sample[members]
            first, lower, upper, last = np.quantile(part, [0, 0.05, 0.95, 1], axis=0)
            axis = np.lexsort((last - first, upper - lower))[-1]  # widest, outliers aside
            ranked = members[np.argsort(part[:, axis], kind="stable")]
            at = len(members) * (middle - low) // (high - low)
            cuts.axes[middle], cuts.rows[middle] = axis, rows[ranked[at]]
            cuts.coordinates[middle] = sample[ranked[at], axis]
            divide(low, middle, np.sort(ranked[:at]))
            divide(middle, high, np.sort(ranked[at:]))

        divide(0, pieces, np.arange(len(sample)))
        return cuts

    def homes(self, x: Array, first_row: int = -MISSING) -> Array:
        """The piece of each point. A query on a plane goes to the lower rows, which win ties."""
        homes = np.empty(len(x), np.int32)
        routing.find_homes(_frozen(x), first_row, *self, homes)
        return homes

    def deal(self, homes: Array, x: Array) -> dict[int, tuple[Array, Array]]:
        """Each piece's rows and points."""
        groups = group(homes, len(self.axes))
        offsets = offsets_of(np.array([len(groups.get(at, ())) for at in range(len(self.axes))]))
        dealt = np.empty(x.shape, x.dtype)
        routing.deal(homes, _frozen(x), offsets[:-1].copy(), dealt)
        return {
            piece: (rows, dealt[offsets[piece] : offsets[piece + 1]])
            for piece, rows in groups.items()
        }


class _Outline(NamedTuple):
    metric: Metric
    cuts: Cuts
    boxes: Array  # by piece
    lowest_rows: Array


class Atlas(_Outline):
    @classmethod
    def of(cls, metric: Metric, cuts: Cuts, boxes: Array, lowest_rows: Array) -> "Atlas":
        atlas = cls(metric, cuts, boxes, lowest_rows)
        _ = atlas.regions  # made now, so that it travels with each task
        return atlas

    @functools.cached_property
    def regions(self) -> RegionTree:
        return RegionTree(self.boxes[: self.pieces], self.lowest_rows[: self.pieces])

    @property
    def pieces(self) -> int:
        return len(self.cuts.axes)

    def in_reach(
        self, x: Array, radii: Array, last_rows: Array | int = MISSING, asked: Array | int = -1
    ) -> Groups:
        """The queries for which a piece may have a point up to (radius, last row)."""
        limits = (
            np.array(limit, dtype, ndmin=1)
            for limit, dtype in ((radii, np.float64), (last_rows, np.int64), (asked, np.int32))
        )
        groups = _groups(self.pieces, self.regions.reach(self.metric.compiled, x, *limits))
        return {piece: np.sort(rows) for piece, rows in groups.items()}


def group(keys: Array, count: int) -> Groups:
    """The rows that have each key, for keys below `count`."""
    return _groups(count, routing.group, keys)


def _frozen(x: Array) -> Array:
    view = np.require(x, None, ["C", "A"]).view()
    view.setflags(write=False)  # read-only, so that all input shares one compiled form
    return view


def _groups(count: int, kernel: Callable[..., None], *arguments: object) -> Groups:
    sizes = np.zeros(count, np.int64)
    kernel(*arguments, sizes, np.empty(0, np.uint32))
    offsets = offsets_of(sizes)
    order = np.empty(offsets[-1], np.uint32)
    kernel(*arguments, offsets[:-1].copy(), order)
    return {key: order[offsets[key] : offsets[key + 1]] for key in sizes.nonzero()[0].tolist()}
