"""The `nearwood.KDTree` behind an adapter, with a short cut for the ball around one point.

SciPy answers that in three microseconds, and `query_radius` takes twice as long to count the
matches, allocate for them and search again. A tree that never changes can keep room for all its
points instead, and search once. Pages of that room which stay unused cost nothing.
"""

import math
from typing import Any

import numpy as np

from .. import batches, single
from ..kernels import traverse
from ..kernels.layout import MAX_COORDINATE, Array
from ..kernels.within import Gather
from ..tree import KDTree


class _BallDesk(single.Desk):
    def __init__(self, engine: KDTree) -> None:
        super().__init__(engine.dimensions, 1)
        self.tree, self.metric = engine._snapshot.whole(1).tree, engine.metric.compiled
        room = np.empty(len(engine), np.int64)
        self.gather = Gather(self.count, room, batches.NO_DISTANCES, *self.stage)
        self.limits = [
            (0.0, length) if length < math.inf else (-MAX_COORDINATE, MAX_COORDINATE)
            for length in engine.period or [math.inf] * engine.dimensions
        ]

    def ball(self, point: Array, r: float, sort: bool, count_only: bool) -> Any:
        """`None` for a point that must first be wrapped into the box, or be refused."""
        for coordinate, (low, high) in zip(point.tolist(), self.limits, strict=True):
            if not low <= coordinate < high:
                return None
        self.query[...], self.radius[0], self.count[0] = point, r, 0
        collector = self.counter if count_only else self.gather
        traverse.search(self.tree, self.metric, collector, self.batch, 0, 1)
        if count_only:
            return self.count[0]
        found = self.gather.indices[: self.count.item()]
        if sort:
            found.sort()
        return found.tolist()


class Engine(KDTree):
    def __init__(self, points: Array, period: Array | None) -> None:
        super().__init__(points, period=period, workers=1)
        self._free_desks: list[_BallDesk] = []  # a call takes one out for as long as it uses it

    def ball(self, point: Array, r: float, sort: bool, count_only: bool) -> Any:
        """The list of the indices within a checked radius of one point, or its length."""
        snapshot = self._snapshot
        if snapshot.size and len(point) == snapshot.plan.dimensions:
            try:
                desk = self._free_desks.pop()
            except IndexError:
                desk = _BallDesk(self)
            found = desk.ball(point, r, sort, count_only)
            self._free_desks.append(desk)
            if found is not None:
                return found
        if count_only:
            return self.count_radius(point, r)
        return self.query_radius(point, r, sort=sort, distances=False).indices.tolist()

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_free_desks": []}
