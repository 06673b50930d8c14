"""Proving that a tree from a file is one that kernels, which check no bounds, can safely search."""

import numpy as np

from .._base import threads
from .._base.types import MAX_COORDINATE, Array
from .._index.segment import Segment
from .._index.static import Plan
from .._kernels import integrity
from .container import require

_NODES_PER_PIECE = 2**14
_POINTS_PER_PIECE = 2**20

_FAULTS = {
    integrity.BAD_RUN: "run of points",
    integrity.BAD_LINK: "child link",
    integrity.BAD_DEPTH: "depth",
    integrity.BAD_CUT: "axis or cut",
    integrity.BAD_BOX: "box",
    integrity.BAD_LOWEST_ID: "lowest id",
}


def check(segment: Segment, plan: Plan, workers: int) -> None:
    """Raise `FormatError` unless the contents of a segment's arrays agree. Their shapes must."""
    _check_ids(segment.static.ids)
    _check_nodes(segment, plan, workers)
    _check_range(segment, plan)
    if plan.split != "midpoint":
        _check_medians(segment, workers)


def check_indices(indices: Array, next_index: int) -> None:
    require((indices[1:] > indices[:-1]).all(), "its indices do not ascend")
    require(indices[0] >= 0 and indices[-1] < next_index, "its indices are out of range")


def _check_ids(ids: Array) -> None:
    count = len(ids)
    seen = np.zeros(count // 64 + 1, np.uint64)
    for start in range(0, count, _POINTS_PER_PIECE):
        integrity.mark_ids(ids[start : start + _POINTS_PER_PIECE], count, seen)
    is_full = not (~seen[:-1]).any() and seen[-1] == 2 ** (count % 64) - 1
    require(is_full, "its ids are not a permutation")


def _check_nodes(segment: Segment, plan: Plan, workers: int) -> None:
    tree, count, root = segment.tree, segment.size, segment.tree.nodes[0]
    require((root["start"], root["end"], root["depth"]) == (0, count, 0), "node 0 is not a root")
    leaf_size = min(plan.leaf_size, count) if plan.split == "midpoint" else 0

    def step(start: int, stop: int) -> int:
        at, fault = integrity.check_nodes(tree, count, leaf_size, start, stop)
        require(not fault, f"node {at} has a wrong {_FAULTS.get(fault)}")
        return at

    threads.spread(step, 0, len(tree.nodes), _NODES_PER_PIECE, workers)


def _check_range(segment: Segment, plan: Plan) -> None:
    """The root's box is true by now, so it speaks for all the coordinates."""
    box, originals = segment.static.boxes[0].reshape(-1, 2), segment.static.originals
    limit = 1 + 1e-9 if plan.metric.bends else MAX_COORDINATE
    require((np.abs(box) <= limit).all(), "a coordinate is infinite or too large")
    if originals is not None:
        largest = np.abs([float(originals.min()), float(originals.max())])
        require((largest <= MAX_COORDINATE).all(), "a point is NaN, infinite or too large")
    if (period := getattr(plan.metric, "period", None)) is not None:
        is_inside = np.isinf(period) | ((box[:, 0] >= 0) & (box[:, 1] <= period))
        require(is_inside.all(), "a coordinate is outside the periodic box")


def _check_medians(segment: Segment, workers: int) -> None:
    points, axes, count = segment.static.points, segment.static.axes, segment.size
    require(0 <= axes.min() <= axes.max() < len(points.coords), "an axis is out of range")

    def step(start: int, stop: int) -> int:
        is_ordered = integrity.are_medians(points, axes, count, start, stop)
        require(is_ordered, "its points are not in the order of a textbook tree")
        return stop

    threads.spread(step, 0, count, _POINTS_PER_PIECE, workers)
