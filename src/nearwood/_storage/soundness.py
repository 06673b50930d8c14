"""Proving that a tree from a file is one that kernels, which check no bounds, can safely search."""

import numpy as np

from .._base import threads
from .._base.types import MAX_COORDINATE, Array
from .._index.static import Plan
from .._kernels import integrity
from .._kernels.integrity import StoredTree
from ..metrics import Cosine, Spherical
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


def check(tree: StoredTree, axes: Array, originals: Array | None, plan: Plan, workers: int) -> None:
    """Raise `FormatError` unless the contents of a tree's arrays agree. Their shapes must."""
    _check_ids(tree.points.ids[: tree.size])
    _check_nodes(tree, plan, workers)
    _check_range(tree, originals, plan)
    if plan.split != "midpoint":
        _check_medians(tree, axes, workers)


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


def _check_nodes(tree: StoredTree, plan: Plan, workers: int) -> None:
    count, root = tree.size, tree.nodes[0]
    require((root["start"], root["end"], root["depth"]) == (0, count, 0), "node 0 is not a root")
    leaf_size = min(plan.leaf_size, count) if plan.split == "midpoint" else 0

    def step(start: int, stop: int) -> int:
        at, fault = integrity.check_nodes(tree, count, leaf_size, start, stop)
        require(not fault, f"node {at} has a wrong {_FAULTS.get(fault)}")
        return at

    threads.spread(step, 0, len(tree.nodes), _NODES_PER_PIECE, workers)


def _check_range(tree: StoredTree, originals: Array | None, plan: Plan) -> None:
    """The root's box is true by now, so it speaks for all the coordinates."""
    box = tree.boxes[0].reshape(-1, 2)
    limit = 1 + 1e-9 if isinstance(plan.metric, Cosine | Spherical) else MAX_COORDINATE
    require((np.abs(box) <= limit).all(), "a coordinate is infinite or too large")
    if originals is not None:
        largest = np.abs([float(originals.min()), float(originals.max())])
        require((largest <= MAX_COORDINATE).all(), "a point is NaN, infinite or too large")
    if (period := plan.metric.compiled.period) is not None:
        is_inside = np.isinf(period) | ((box[:, 0] >= 0) & (box[:, 1] <= period))
        require(is_inside.all(), "a coordinate is outside the periodic box")


def _check_medians(tree: StoredTree, axes: Array, workers: int) -> None:
    points, count = tree.points, tree.size
    require(0 <= axes.min() <= axes.max() < len(points.coords), "an axis is out of range")

    def step(start: int, stop: int) -> int:
        is_ordered = integrity.are_medians(points, axes, count, start, stop)
        require(is_ordered, "its points are not in the order of a textbook tree")
        return stop

    threads.spread(step, 0, count, _POINTS_PER_PIECE, workers)
