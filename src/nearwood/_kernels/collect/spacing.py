"""The collectors that thin points out. A point is *covered* if a pick has it within its radius."""

from typing import NamedTuple

from numba import int64

from ..._base.types import Array
from ..layout import LANES
from ..search.conditions import marks_from
from ..search.distances import boundary
from ..search.packet import Packet
from ..simd import Vector, bits, each_lane, first_lanes, minimum, splat, store, where
from .picks import UNUSED, put_in_lane, to_lanes
from .within import bound_by_radius

_IDS_PER_PACKET = 2**12


class Spaced(NamedTuple):
    """Going by id, picks each point that no earlier pick covers. See `picks`."""

    positions: Array  # by id
    covered: Array  # a bit for each position, in uint32 words
    is_picked: Array  # by id
    next_id: Array  # one number

    def begin(self, packet: Packet, size: int) -> None:
        bound, lane, at = boundary(packet.metric, packet.radii[0]), 0, int64(self.next_id[0])
        stop = minimum(at + _IDS_PER_PACKET, len(self.positions))
        while lane < size and at < stop:
            position = int64(self.positions[at])
            if not marks_from(self.covered, position) & 1:
                put_in_lane(packet, lane, position)
                near = bits(to_lanes(packet, lane) <= bound)
                self.is_picked[at] = is_clear = near & first_lanes(lane, LANES) == 0
                lane += is_clear
            at += 1
        self.next_id[0] = at
        store(packet.bound, 0, where(first_lanes(lane, LANES), splat(bound, LANES), UNUSED))

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        hits = (live & bits(reduced <= packet.bound[lane])) << (start & 31)
        self.covered[start >> 5] |= hits
        self.covered[(start >> 5) + 1] |= hits >> 32

    def is_full(self) -> bool:
        return self.next_id[0] == len(self.positions)


class Covering(NamedTuple):
    """Marks the points that given queries cover. Each has a byte, so threads lose no mark."""

    is_covered: Array  # by position

    def begin(self, packet: Packet, size: int) -> None:
        bound_by_radius(packet, size)

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        for at in each_lane(live & bits(reduced <= packet.bound[lane])):
            self.is_covered[start + at] = True
