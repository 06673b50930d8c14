"""For collectors that pick a sample of a tree's own points, each pick depending on those before.

So they choose their own queries. `begin` fills a packet with picks that are certain, because they
have been measured against the others in that packet. The walk then tells the points around them.
"""

from ..compiler.jit import inline
from ..layout import Points, coordinate
from ..search.distances import measure
from ..search.packet import Packet
from ..search.views import BlockView
from ..simd import Vector

UNUSED = -1.0  # the bound of a lane with no pick


@inline
def put_in_lane(packet: Packet, lane: int, position: int) -> None:
    """Make a point a lane's query."""
    for axis in range(len(packet.queries)):
        packet.queries[axis, lane] = coordinate(packet.tree.points, axis, position)


@inline
def to_lanes(packet: Packet, lane: int) -> Vector:
    """The reduced distances from one lane's query to those of all lanes."""
    queries = packet.queries
    return measure(packet.metric, BlockView(Points(queries, packet.rows), 0, queries, lane))
