"""The collector that lists leaves instead of points, for a tree whose leaves stand for regions."""

from typing import NamedTuple

from ..._base.types import Array
from ..layout import BLOCK, WIDTH
from ..search.distances import report
from ..search.packet import Packet
from ..simd import Vector, bits, each_lane, load, minimum
from .within import bound_by_radius


class Regions(NamedTuple):
    """Region r is the leaf that starts at position `BLOCK * r`."""

    # By row, or one for all:
    first_late: Array  # a leaf at exactly the radius counts only if its lowest id is below this
    asked: Array  # a region to leave out
    cursors: Array  # by region: where in `order` its next row goes
    order: Array  # empty if the cursors only count

    def begin(self, packet: Packet, size: int) -> None:
        bound_by_radius(packet, size)

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        fans, row = packet.tree.fans, packet.rows[lane]
        first_late = self.first_late[minimum(row, len(self.first_late) - 1)]
        are_early = bits(load(fans.lowest_ids, fan, WIDTH) < first_late)
        children &= are_early | bits(report(packet.metric, near) < packet.radii[lane])
        leaves = children & bits(load(fans.below, fan, WIDTH) == 0)
        for leaf in each_lane(leaves):
            region = fans.starts[fan + leaf] // BLOCK
            if region != self.asked[minimum(row, len(self.asked) - 1)]:
                if len(self.order):
                    self.order[self.cursors[region]] = row
                self.cursors[region] += 1
        return children ^ leaves
