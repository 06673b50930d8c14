"""For many machines: which regions of space each query can reach.

The regions' boxes are the leaves of a tree with no points, so the one traversal finds them, with
the same bounds that prune any other tree.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.arrays import read_only
from .._base.types import Array
from .._index import building
from .._kernels.collect.regions import Regions
from .._kernels.compiler.forms import compiling
from .._kernels.layout import BLOCK, NODE, Points, Tree
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.packet import Batch
from .eligibility import UNRESTRICTED
from .executor import IN_ORDER, walk


class RegionTree:
    """`boxes[region]` has the low and the high end of each axis. Neighbours should be adjacent."""

    def __init__(self, boxes: Array, lowest_rows: Array) -> None:
        count, self._sorted_rows = len(boxes), np.sort(lowest_rows)
        ranks = self._sorted_rows.searchsorted(lowest_rows)
        records: list[tuple[Any, ...]] = []
        sides: list[Array] = []

        def add(first: int, stop: int) -> None:
            middle, part = (first + stop) // 2, boxes[first:stop]
            run, right = (BLOCK * first, BLOCK * stop), 2 * (middle - first)
            records.append((0.0, 0, right, *run, ranks[first:stop].min(), 0))
            sides.append(np.where(np.arange(part.shape[1]) & 1, part.max(0), part.min(0)))
            if right:
                add(first, middle)
                add(middle, stop)

        add(0, count)
        planes, fans, _ = building.fans_of(np.array(records, NODE), np.array(sides))
        # Every query is outside these walls, so it starts at the root, with no home.
        fans.walls[:2] = np.inf, -np.inf
        points = Points(np.zeros((boxes.shape[1] // 2, BLOCK)), np.zeros(BLOCK, np.int32))
        self._tree = Tree(0, points, planes, fans, np.empty(0, np.int64))

    def reach(
        self, metric: Any, x: Array, radii: Array, last_rows: Array, asked: Array
    ) -> Callable[[Array, Array], None]:
        """A function that fills `(cursors, order)` as `routing.group` does.

        A query goes to each region that may hold a point up to (radius, last row), but for the
        one that it has `asked`. These three have an entry for each query, or one for all.
        """
        batch = Batch(read_only(x), IN_ORDER, radii)
        ranks = self._sorted_rows.searchsorted(last_rows, side="right")

        @compiling()
        def deal(cursors: Array, order: Array) -> None:
            turn, collector = 0, Regions(ranks, asked, cursors, order)
            search = self._tree, metric, UNRESTRICTED[ALL_POINTS], lambda *_: collector, batch
            while turn < len(x):
                turn = walk(*search, turn, len(x))[0]

        return deal
