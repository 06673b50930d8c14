"""The two collectors of DBSCAN: one finds the cores, and one links them.

Both are for a tree's own points, in order of position, and keep the clusters as `unions` of
positions. After Prokopenko, Lebrun-Grandié and Arndt, "Fast tree-based algorithms for DBSCAN for
low-dimensional data on GPUs" (2023).
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from ..._base.types import MAX_ID, Array
from ..compiler.jit import inline
from ..layout import BLOCK, LANES, WIDTH, Fans
from ..search.packet import Packet, admit, begin, collect, to_block
from ..simd import Vector, bits, each_lane, first_lane, first_lanes, load, splat, store, where
from ..unions import root_of, unite
from .within import Within, bound_by_radius

# In `parents`, for a point that is not a core: whether it has any other point within the radius.
SPARSE, ALONE = -1, -2
# In `shared`, for a child with no cores, and for one whose cores may be in several clusters.
NO_CORES, MIXED = -1, MAX_ID

_FINISHED = -1.0  # a bound that nothing is within


class Cores(NamedTuple):
    """Counts as `Within` does, but no further than `enough`. Each core starts a cluster."""

    counter: Within
    enough: int
    parents: Array

    def begin(self, packet: Packet, size: int) -> None:
        begin(self.counter, packet, size)

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        if not children:
            return 0
        children = admit(self.counter, packet, lane, fan, near, children)
        return where(_stop_if_enough(self, packet, lane), 0, children)

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        collect(self.counter, packet, lane, start, reduced, live)
        _stop_if_enough(self, packet, lane)

    def finish(self, packet: Packet, size: int) -> None:
        for lane in range(size):
            found, position = self.counter.found[packet.slot + lane], packet.turn + lane
            kind = where(found > 1, SPARSE, ALONE)
            self.parents[position] = where(found >= self.enough, position, kind)


@inline
def _stop_if_enough(cores: Cores, packet: Packet, lane: int) -> bool:
    is_enough = cores.counter.found[packet.slot + lane] >= cores.enough
    packet.bound[lane] = where(is_enough, _FINISHED, packet.bound[lane])
    return is_enough


class Links(NamedTuple):
    """Unites each core with the cores within its radius that have lower positions.

    Those have been linked among themselves, so whole children of them are in one cluster. A query
    joins that cluster once and then skips them all, which is why a large radius costs no more.
    """

    parents: Array  # by position, padded
    shared: Array  # by child: a member of the cluster that all its cores are in
    updated: Array  # fans whose `shared` this packet has updated, each at its number modulo `LANES`

    def begin(self, packet: Packet, size: int) -> None:
        bound_by_radius(packet, size)
        are_cores = bits(load(self.parents, packet.turn, LANES) >= 0)
        store(packet.bound, 0, where(are_cores, load(packet.bound, 0, LANES), _FINISHED))
        store(self.updated, 0, splat(-1, LANES))

    def admit(self, packet: Packet, lane: int, fan: int, near: Vector, children: int) -> int:
        fans, position = packet.tree.fans, packet.turn + lane
        children &= bits(load(fans.starts, fan, WIDTH) < position)
        if not children:
            return 0
        if self.updated[fan // WIDTH % LANES] != fan:
            self.updated[fan // WIDTH % LANES] = fan
            _update_shared(self, fans, fan, packet.turn + LANES)
        shared = load(self.shared, fan, WIDTH)
        children &= bits(shared >= 0) & ~bits(shared == root_of(self.parents, position))
        # Measured now and not with the round, one leaf can spare all the lanes the others.
        sizes = load(fans.ends, fan, WIDTH) - load(fans.starts, fan, WIDTH)
        uniform = children & bits(shared < MIXED) & bits(sizes <= BLOCK)
        for child in each_lane(uniform):
            if root_of(self.parents, self.shared[fan + child]) != root_of(self.parents, position):
                start = int64(fans.starts[fan + child])
                live = first_lanes(fans.ends[fan + child] - start, BLOCK)
                collect(self, packet, lane, start, to_block(packet, lane, start), live)
        return children ^ uniform

    def takes_estimates(self) -> bool:
        return True

    def collect(self, packet: Packet, lane: int, start: int, reduced: Vector, live: int) -> None:
        parents, position = self.parents, packet.turn + lane
        hits = live & bits(reduced <= packet.bound[lane]) & first_lanes(position - start, BLOCK)
        if not hits:
            return
        theirs, root = load(parents, start, BLOCK), root_of(parents, position)
        hits &= bits(theirs >= 0) & ~bits(theirs == root)
        if packet.growth != 1.0 and hits:  # those were a scan's estimates
            hits &= bits(to_block(packet, lane, start) <= packet.bound[lane])
        while hits:
            parent = parents[start + first_lane(hits)]
            root = unite(parents, root, parent)
            hits &= (hits - 1) & ~bits(theirs == parent) & ~bits(theirs == root)


@inline
def _update_shared(links: Links, fans: Fans, fan: int, stop: int) -> None:
    """For those children of a fan that end by position `stop`. What is true once stays true."""
    children = bits(load(fans.ends, fan, WIDTH) <= stop) & bits(load(links.shared, fan, WIDTH) >= 0)
    for child in each_lane(children):
        known, below = int64(links.shared[fan + child]), int64(fans.below[fan + child])
        root, end = int64(NO_CORES), int64(fans.ends[fan + child])
        if NO_CORES < known < MIXED:  # another thread may just have found that it has no cores
            root = root_of(links.parents, known)
        elif below:
            root = _shared_root(links, links.shared, below, first_lanes(WIDTH, BLOCK), root)
        else:
            for start in range(fans.starts[fan + child], end, BLOCK):
                live = first_lanes(end - start, BLOCK)
                root = _shared_root(links, links.parents, start, live, root)
        if root != known and root != MIXED:
            links.shared[fan + child] = root


@inline
def _shared_root(links: Links, members: Array, start: int, live: int, root: int) -> int:
    """Take the `live` entries of a block of `members` into what earlier ones share."""
    block = load(members, start, BLOCK)
    if live & bits(block == np.int32(MIXED)):
        return MIXED
    live &= bits(block >= 0)
    while live and root != MIXED:
        member = members[start + first_lane(live)]
        found = root_of(links.parents, member)
        root = where((root == NO_CORES) | (root == found), found, MIXED)
        live &= (live - 1) & ~bits(block == member)
    return root
