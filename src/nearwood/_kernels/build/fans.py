"""Deriving what searches walk, planes and fans, from the nodes of a binary tree.

Wide nodes come from ray tracing: Wald, Benthin and Boulos, "Getting rid of packets" (2008).
"""

from typing import Any

import numpy as np
from numba import int64

from ..._base.types import MAX_ID, Array
from ..compiler.jit import inline, kernel
from ..layout import BLOCK, MAX_DEPTH, WIDTH, Fans
from ..simd import maximum, minimum, stack_array, where

_WAITING = WIDTH * MAX_DEPTH
_MARGIN = 0.05  # of the widest side: a query farther than this outside all the points gets no home


@kernel
def plan_fans(nodes: Array, shares: Array) -> int:
    """Choose the nodes that head a fan, and return how many there are.

    `shares[node]` becomes the number of children that a node brings to its parent's fan, or 0 if
    it heads its own. Working upwards, and closing a fan only when it must, keeps fans full.
    """
    count = 1
    for at in range(len(nodes) - 1, -1, -1):
        node = nodes[at]
        if not node.right or node.end - node.start <= BLOCK:
            shares[at] = 1
            continue
        left, right = at + 1, at + node.right
        larger = where(shares[left] > shares[right], left, right)
        smaller = left + right - larger
        share = int64(shares[left]) + shares[right]
        if share > WIDTH:
            share, count = 1 + int64(shares[smaller]), count + 1
            shares[larger] = 0
        if share > WIDTH:
            share, count = 2, count + 1
            shares[smaller] = 0
        shares[at] = share
    return count


@kernel
def fill_fans(nodes: Array, boxes: Array, shares: Array, arrays: Any, planes: Array) -> int:
    """Write the planes, and the fans that `plan_fans` chose. `boxes` are those of the nodes.

    `arrays` are the fields of `Fans` in a plain tuple, whose type Numba finds far sooner.
    Returns how many points are in nodes that hold nothing but copies of one point.
    """
    fans = Fans(*arrays)
    heads, links = stack_array(_WAITING, np.int64), stack_array(_WAITING, np.int64)
    rights = stack_array(WIDTH, np.int64)
    heads[0], links[0], waiting, sides = 0, 0, 1, boxes.shape[1]
    for fan in range(0, len(fans.below), WIDTH):
        waiting -= 1
        head = at = heads[waiting]
        fans.above[fan // WIDTH], fans.below[links[waiting]] = links[waiting], fan
        _find_walls(nodes, boxes, head, fans.walls[fan // WIDTH * sides :])
        child, top = fan, 0
        while top >= 0:
            node = nodes[at]
            if shares[at] > 1 or (at == head and shares[at] == 0):
                rights[top], top, at = at + node.right, top + 1, at + 1
                continue
            fans.below[child], fans.lowest_ids[child] = 0, node.lowest_id
            fans.starts[child], fans.ends[child] = node.start, node.end
            for side in range(sides):
                fans.boxes[fan * (sides - 1) + side * WIDTH + child] = boxes[at, side]
            planes[at].home, heads[waiting], links[waiting] = child, at, child
            waiting += shares[at] == 0
            child, top = child + 1, top - 1
            at = rights[maximum(top, 0)]
        for unused in range(child, fan + WIDTH):
            fans.below[unused] = fans.starts[unused] = fans.ends[unused] = 0
            fans.lowest_ids[unused] = MAX_ID
            for side in range(sides):
                fans.boxes[fan * (sides - 1) + side * WIDTH + unused] = np.nan
    margin = 0.0
    for low in range(0, sides, 2):
        margin = maximum(margin, _MARGIN * (boxes[0, low + 1] - boxes[0, low]))
    for low in range(0, sides, 2):
        fans.walls[low], fans.walls[low + 1] = boxes[0, low] - margin, boxes[0, low + 1] + margin
    return _fill_planes(nodes, boxes, shares, planes)


@inline
def _find_walls(nodes: Array, boxes: Array, head: int, walls: Array) -> None:
    """From the boxes of the subtrees beside the path to `head`: those are beyond the cuts."""
    for low in range(0, boxes.shape[1], 2):
        walls[low], walls[low + 1] = -np.inf, np.inf
    at = 0
    while at != head:
        left, right, low = at + 1, at + nodes[at].right, 2 * nodes[at].axis
        is_left = head < right
        walls[low] = maximum(walls[low], where(is_left, -np.inf, boxes[left, low + 1]))
        walls[low + 1] = minimum(walls[low + 1], where(is_left, boxes[right, low], np.inf))
        at = where(is_left, left, right)


@inline
def _fill_planes(nodes: Array, boxes: Array, shares: Array, planes: Array) -> int:
    """All the copies of a point get the home of their first leaf, which has the lowest ids."""
    home = home_end = copies = 0
    for at in range(len(nodes)):
        node, plane = nodes[at], planes[at]
        if node.start >= home_end:
            are_copies = _is_a_point(boxes, at)
            if are_copies or shares[at] == 1:
                first = at
                while shares[first] != 1:
                    first += 1
                home, home_end = planes[first].home, node.end
                copies += (node.end - node.start - 1) * are_copies
        plane.axis, plane.right = node.axis, node.right
        if node.right:
            plane.cut = node.cut
        else:
            plane.start, plane.home = node.start, home
    return copies


@inline
def _is_a_point(boxes: Array, at: int) -> bool:
    low = 0
    while low < boxes.shape[1] and boxes[at, low] == boxes[at, low + 1]:
        low += 2
    return low == boxes.shape[1]


@kernel
def restore_nodes(planes: Array, count: int, nodes: Array) -> None:
    """The way back: all that nodes hold but their lowest ids, which come with their boxes."""
    end = count
    for at in range(len(nodes) - 1, -1, -1):
        node, plane = nodes[at], planes[at]
        node.axis, node.right, node.depth = plane.axis, plane.right, 0
        if plane.right:
            node.cut, node.start, node.end = plane.cut, end, nodes[at + plane.right].end
        else:
            node.cut, node.start, node.end = 0.0, plane.start, end
            end = plane.start
    for at in range(len(nodes)):
        if nodes[at].right:
            nodes[at + 1].depth = nodes[at + nodes[at].right].depth = nodes[at].depth + 1
