"""Driving the build kernels: the top of the tree node by node, then whole subtrees in threads."""

import itertools
from typing import NamedTuple

import numpy as np

from .._base import inputs, threads
from .._base.memory import aligned_empty
from .._base.types import Array
from .._kernels.build import fans
from .._kernels.build import steps as build
from .._kernels.build.split import MANY_AXES, Median, Midpoint
from .._kernels.layout import BLOCK, MAX_DEPTH, NODE, PLANE, WIDTH, ChosenPoints, Fans, Points

Rule = Midpoint | Median

SHORT_ROW = 48  # axes

_SUBTREE = 2**16  # points that one call takes: they stay in the cache, and Ctrl-C is soon heard
_SUBTREE_COORDINATES = 2**22
_WORTH_A_THREAD = 2**13
_FEW_FANS = 64  # too few to be worth aligning


class Run(NamedTuple):
    start: int
    end: int
    depth: int


def padded_width(count: int) -> int:
    return (count + BLOCK + 15 & -16) + 8  # an odd number of cache lines, or columns would collide


def room_for_points(count: int, dimensions: int, dtype: np.dtype) -> Points:
    width = padded_width(count)
    return Points(np.empty((dimensions, width), dtype), np.empty(width, np.int32))


def copy_points(
    rows: Array, dtype: np.dtype, name: str, workers: int, order: Array | None = None
) -> Points:
    """Check `(n, d)` rows and copy them, as they are or in an `order`, into padded columns."""
    count, dimensions = rows.shape
    points = room_for_points(count, dimensions, dtype)

    def copy(start: int, end: int) -> int:
        piece = rows[start:end] if order is None else rows.take(order[start:end], axis=0)
        piece = np.ascontiguousarray(piece, dtype)
        piece.setflags(write=False)  # read-only, so that all input shares one compiled form
        if not build.copy_rows(piece, points, start, end == count):
            inputs.check_coordinates(rows, name)
        return end

    threads.spread(copy, 0, count, _piece_size(count, dimensions, workers), workers)
    if order is not None:
        points.ids[:count] = order
    return points


def copy_and_divide(rule: Rule, rows: Array, workers: int) -> tuple[Points, list[Array]]:
    """`copy_points`, then `divide`. Long rows are divided by id first, and so moved only once."""
    count, dimensions = rows.shape
    if dimensions <= SHORT_ROW or isinstance(rule, Median):
        points = copy_points(rows, rows.dtype, "points", workers)
        return points, divide(rule, points, count, workers)
    rows = np.require(rows, None, ["C", "A", "W"])  # only for their type: nothing writes to them
    inputs.check_coordinates(rows, "points")
    chosen = ChosenPoints(rows.T, np.pad(np.arange(count, dtype=np.int32), (0, BLOCK)))
    pieces = divide(rule, chosen, count, workers)
    return copy_points(rows, rows.dtype, "points", workers, chosen.ids[:count]), pieces


def divide(rule: Rule, points: Points, count: int, workers: int) -> list[Array]:
    """Put the points in tree order. Returns the nodes, in pieces that join up depth first."""
    dimensions = len(points.coords)
    size = max(_piece_size(count, dimensions, workers), rule.leaf_size)
    halves: dict[Run, list[Run]] = {}
    inherited: dict[Run, Array] = {}  # so that where the pieces are cut changes no split

    def grow(run: Run) -> Array:
        once = run.end - run.start > size
        nodes = np.empty(3 if once else 2 * (run.end - run.start), NODE)
        widths = np.empty((MAX_DEPTH, dimensions))
        widths[0] = inherited.pop(run, np.inf)
        used = build.grow(rule, points, *run, once, nodes, widths)
        if once:
            halves[run] = [Run(*half) for half in nodes[["start", "end", "depth"]][1:].tolist()]
            inherited.update(dict.fromkeys(halves[run], widths[0].copy()))
        nodes.resize(1 if once else used, refcheck=False)
        return nodes

    root = Run(0, count, 0)
    if dimensions > MANY_AXES:  # too many for the splits to find out by themselves
        sample = points.coords[:, : count : 1 + count // 2048]
        inherited[root] = np.subtract(sample.max(axis=1), sample.min(axis=1), dtype=np.float64)
    if count <= size:
        return [grow(root)]
    grown: dict[Run, Array] = {}
    runs = [root]
    while large := [run for run in runs if run.end - run.start > size]:
        grown.update(zip(large, threads.each(grow, large, workers), strict=True))
        runs = [part for run in runs for part in halves.get(run, [run])]
    runs.sort(key=lambda run: run.start - run.end)  # large first, so that threads end together
    grown.update(zip(runs, threads.each(grow, runs, workers), strict=True))

    return _depth_first(root, grown, halves)


def _depth_first(run: Run, grown: dict[Run, Array], halves: dict[Run, list[Run]]) -> list[Array]:
    if run not in halves:
        return [grown[run]]
    left, right = (_depth_first(half, grown, halves) for half in halves[run])
    grown[run]["right"] = 1 + sum(map(len, left))
    return [grown[run], *left, *right]


def fit_boxes(points: Points, pieces: list[Array], workers: int) -> tuple[Array, Array]:
    """Join the pieces from `divide`, and return the nodes and their boxes."""
    nodes = pieces[0]
    if len(pieces) > 1:  # joined as bytes, because NumPy copies records one field at a time
        nodes = np.concatenate([piece.view(np.uint8) for piece in pieces]).view(NODE)
    boxes = np.empty((len(nodes), 2 * len(points.coords)))
    if len(pieces) == 1:
        build.fit_boxes(points, nodes, boxes, 0, len(nodes))
        return nodes, boxes
    ranges = list(itertools.pairwise(itertools.accumulate(map(len, pieces), initial=0)))
    subtrees = [(first, last) for first, last in ranges if last - first > 1]
    threads.each(lambda run: build.fit_boxes(points, nodes, boxes, *run), subtrees, workers)
    for first, last in reversed(ranges):
        if last - first == 1:
            build.fit_boxes(points, nodes, boxes, first, last)
    return nodes, boxes


def fans_of(nodes: Array, boxes: Array) -> tuple[Array, Fans, int]:
    """What searches walk: the planes and the fans. Also how many points are known to be copies."""
    shares, planes = np.empty(len(nodes), np.int8), np.empty(len(nodes), PLANE)
    count, sides = fans.plan_fans(nodes, shares), boxes.shape[1]
    empty = np.empty if count < _FEW_FANS else aligned_empty
    below, starts, ends, lowest_ids = [empty(count * WIDTH, np.int32) for _ in range(4)]
    made = Fans(
        below,
        starts,
        ends,
        lowest_ids,
        np.empty(count, np.int32),
        empty(count * WIDTH * sides, np.float64),
        np.empty(count * sides),
    )
    return planes, made, fans.fill_fans(nodes, boxes, shares, made, planes)


def _piece_size(count: int, dimensions: int, workers: int) -> int:
    share = max(count // (2 * workers), _WORTH_A_THREAD) if workers > 1 else _SUBTREE
    return min(share, _SUBTREE, _SUBTREE_COORDINATES // dimensions)
