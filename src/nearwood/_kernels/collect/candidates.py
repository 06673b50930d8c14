"""The memory of `NearestK`. A *slot* is a lane, counted through all the packets in hand."""

from typing import NamedTuple

from ..._base.types import Array
from ..compiler.jit import inline
from ..layout import BLOCK, LANES, WIDTH
from ..simd.networks import COLUMNS
from .tables import height_for

SPARE_ROOM = WIDTH * BLOCK + 24  # in a list: for one round's hits, and for whole vectors


class Candidates(NamedTuple):
    k: int
    room: int  # from one slot's list to the next
    keys: Array  # the lists
    positions: Array
    # By slot:
    held: Array  # the length of its list
    ranked: Array  # how many of those have been ranked
    due: Array  # the length at which to rank again
    limit: Array  # the greatest key that is within its bound
    # Tables:
    least: Array  # one for each eight slots: their least keys so far, in `height_for(k)` rows
    words: Array  # keys or positions, straight from the lists
    measured: Array  # the distances of those positions
    order: Array  # leading bits of a distance, the id, and the row in `words`; then sorted
    ordered: Array  # the distances in that order


@inline
def room_for_candidates(slots: int, k: int) -> tuple[int, int]:
    """How many int32 and float64 `candidates_in` needs."""
    _, lists, by_slot, least, table = _lengths(slots, k)
    return table + least + 4 * by_slot + 2 * lists, 3 * table


@inline
def candidates_in(integers: Array, floats: Array, slots: int, k: int) -> Candidates:
    """If both arrays start on a cache line, so do the tables."""
    room, lists, by_slot, least, table = _lengths(slots, k)
    counters = integers[table + least :]
    entries = counters[4 * by_slot :]
    return Candidates(
        k,
        room,
        entries[:lists],
        entries[lists : 2 * lists],
        counters[:by_slot],
        counters[by_slot : 2 * by_slot],
        counters[2 * by_slot : 3 * by_slot],
        counters[3 * by_slot : 4 * by_slot],
        integers[table : table + least],
        integers[:table],
        floats[:table],
        floats[table : 2 * table],
        floats[2 * table : 3 * table],
    )


@inline
def _lengths(slots: int, k: int) -> tuple[int, int, int, int, int]:
    # An odd number of half cache lines, so that the lists do not evict each other.
    room = (2 * k + k // 2 + 48 + SPARE_ROOM | 15) + 9
    columns, by_slot = slots + COLUMNS - 1 & -COLUMNS, slots + LANES - 1 & -LANES
    return room, columns * room, by_slot, columns * height_for(k), COLUMNS * height_for(room)
