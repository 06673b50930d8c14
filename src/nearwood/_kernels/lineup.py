"""A binary heap of one side of a matching, by a *floor* under each one's distance to the other.

The other side only ever dwindles, so a floor stays true, and is raised when its member comes first.
Ties go by id.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from .._base.types import Array
from .compiler.jit import inline, subroutine
from .layout import WIDTH, Fans
from .search.distances import Metric, measure, report
from .search.views import FarView, NearView
from .simd import bits, first_lane, load, lowest, splat, stack_array, store, where

_MOST_FANS = 4  # for one floor
_MOST_BOXES = _MOST_FANS * WIDTH
_COARSE = 2.0  # a box whose far side is so many times as far as its near one, in reduced distance


class Lineup(NamedTuple):
    # By place in the heap:
    floors: Array  # infinite for one that is out of the contest
    members: Array
    # By member: its nearest when it last looked, whose distance is its floor; or MISSING.
    suitors: Array

    @classmethod
    def with_room_for(cls, count: int) -> "Lineup":
        return cls(np.empty(count), np.empty(count, np.int32), np.empty(count, np.int64))


@subroutine
def put(lineup: Lineup, place: int, member: int, floor: float) -> None:
    """Fill a place, below which all is in order, and let the member sink to where it belongs."""
    floors, members = lineup.floors, lineup.members
    while 2 * place + 1 < len(floors):
        left, right = 2 * place + 1, min(2 * place + 2, len(floors) - 1)
        child = left + int64(_precedes(floors[right], members[right], floors[left], members[left]))
        if _precedes(floor, member, floors[child], members[child]):
            break
        floors[place], members[place], place = floors[child], members[child], child
    floors[place], members[place] = floor, member


@inline
def _precedes(floor: float, member: int, other_floor: float, other: int) -> bool:
    return (floor < other_floor) | ((floor == other_floor) & (member < other))


@subroutine
def floor_by_boxes(metric: Metric, fans: Fans, x: Array) -> tuple[float, int]:
    """A floor under the distance from `x[:, 0]` to a tree's points, and the work.

    It is the distance to the nearest box, once that is small for how far it is, or the work is up.
    """
    nears, inner = stack_array(_MOST_BOXES, np.float64), stack_array(_MOST_BOXES, np.int32)
    store(nears, 0, splat(np.inf, _MOST_BOXES))
    axes, fan, work = len(x), int64(0), 0
    while True:
        near = measure(metric, NearView(fans.boxes, 2 * axes * fan, x, 0, axes))
        far = measure(metric, FarView(fans.boxes, 2 * axes * fan, x, 0, axes))
        store(nears, work * WIDTH, where(near >= 0.0, near, np.inf))  # an empty box is NaN
        store(inner, work * WIDTH, where(far > _COARSE * near, load(fans.below, fan, WIDTH), 0))
        every, work = load(nears, 0, _MOST_BOXES), work + 1
        least = lowest(every)
        nearest = first_lane(bits(every == least))
        fan, nears[nearest] = int64(inner[nearest]), np.inf
        if not fan or work == _MOST_FANS:
            return report(metric, least), work
