"""The `nearwood.KDTree` behind an adapter, with a short cut for the ball around one point."""

from typing import Any

from .. import _internal
from .._base.types import Array
from ..tree import KDTree


class Engine(KDTree):
    def __init__(self, points: Array, period: Array | None) -> None:
        super().__init__(points, metric="euclidean", period=period, workers=1)

    def ball(self, point: Array, r: float, sort: bool, count_only: bool) -> Any:
        """The list of the indices within a checked radius of one point, or its length.

        SciPy answers this in a few microseconds, so we skip the second check and the `Matches`.
        """
        if count_only:
            return self.count_radius(point, r)
        indices = _internal.ball(self, point, r)
        if sort:
            indices.sort()
        return indices.tolist()
