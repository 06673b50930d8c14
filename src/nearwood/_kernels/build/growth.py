"""Growing a subtree. It has its own run of points, so threads can grow others meanwhile."""

import numpy as np
from numba import int64

from ..._base.types import Array
from ..compiler.jit import kernel
from ..layout import MAX_DEPTH, Points
from ..simd import stack_array
from .split import Median, Midpoint, finish_leaf, split


@kernel
def grow(
    rule: Midpoint | Median,
    points: Points,
    start: int,
    end: int,
    depth: int,
    once: bool,
    nodes: Array,
    widths: Array,
) -> int:
    """Write the subtree of a run to `nodes`, and return how many there are.

    `widths` has a row for each level, and the first is the root's: see `split`. With `once`, only
    the root is split, and that row is then its children's.
    """
    parents = stack_array(MAX_DEPTH, np.int64)  # the nodes whose right child is still to come
    top = count = 0
    while True:
        node = nodes[count]
        node.start, node.end, node.depth = start, end, depth
        node.axis, node.cut, node.right = 0, 0.0, 0
        count += 1
        if end - start > rule.leaf_size and not (once and count > 1):
            node.axis, node.cut, end = split(rule, points, start, end, depth, widths[top])
            for axis in range(widths.shape[1]):
                widths[top + 1, axis] = widths[top, axis]
            parents[top] = count - 1
            top, depth = top + 1, depth + 1
            continue
        if not once:
            finish_leaf(rule, points, start, end, depth)
        if top == 0:
            return count
        top -= 1
        parent = nodes[parents[top]]
        parent.right = count - parents[top]
        start, end, depth = end, int64(parent.end), parent.depth + 1
