"""Driving the build kernels: the top of the tree node by node, then whole subtrees in threads."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base import inputs, threads
from .._base.memory import aligned_empty
from .._base.types import MAX_COORDINATE, Array
from .._kernels.build import boxes as fitting
from .._kernels.build import copies, fans, growth
from .._kernels.build.split import MANY_AXES, Median, Midpoint
from .._kernels.layout import (
    BLOCK,
    MAX_DEPTH,
    NODE,
    PLANE,
    WIDTH,
    ChosenPoints,
    Fans,
    Points,
    RowPoints,
)

Rule = Midpoint | Median

AS_THEY_ARE = np.empty(0, np.int32)  # in place of an order

# Short rows move at every split. Others stay where they are until their order is known, and are
# read through their ids, which is slow if they have left the cache.
_SHORT_ROW, _LONG_ROW, _CACHED_ROWS = 8, 16, 2**17
_MOST_AXES_IN_COLUMNS = 64
_TOO_FEW_TO_PRUNE, _PAIRS_TRIED = 1024, 9
_SUBTREE = 2**16  # points that one call takes: they stay in the cache, and Ctrl-C is soon heard
_SUBTREE_COORDINATES = 2**22
_WORTH_A_THREAD = 2**13
# Of the points that tell how wide each of many axes is:
_FEWEST_SAMPLED, _MOST_SAMPLED, _SAMPLED_COORDINATES = 64, 2048, 2**17
_FEW_FANS = 64  # too few to be worth aligning

# These save a small build a few tenths of a microsecond each time.
_empty, _new, _INT8, _INT32 = np.empty, tuple.__new__, np.dtype(np.int8), np.dtype(np.int32)


class Run(NamedTuple):
    start: int
    end: int
    depth: int


def tree_of(
    rule: Rule, rows: Array, may_keep_rows: bool, workers: int
) -> tuple[Points, Array, Array]:
    """A checked copy of the rows in tree order, the nodes and their boxes.

    With `may_keep_rows`, very long rows that will probably be scanned are not made into columns.
    """
    count, dimensions = rows.shape
    most_moved = _SHORT_ROW if count <= _CACHED_ROWS else _LONG_ROW
    if dimensions <= most_moved or count <= BLOCK or type(rule) is Median:
        points = copy_points(rows, "points", workers)
        return points, *fit_boxes(points, divide(rule, points, count, workers), workers)
    if rows.flags.f_contiguous and rows.flags.aligned:  # as a data frame's are
        rows = rows_of(rows.T, count, AS_THEY_ARE, workers)
    rows = _packed(rows)
    points, nodes, boxes = _tree_by_id(rule, rows, may_keep_rows, workers)
    if not fitting.cuts_hold(nodes, boxes):  # another thread is writing to the rows
        return _tree_by_id(rule, _packed(rows.copy()), may_keep_rows, workers)
    return points, nodes, boxes


def _tree_by_id(
    rule: Rule, rows: Array, may_keep_rows: bool, workers: int
) -> tuple[Points, Array, Array]:
    count, dimensions = rows.shape
    ids, pieces = _divide_by_id(rule, rows, workers)
    if not may_keep_rows or dimensions <= _MOST_AXES_IN_COLUMNS or _may_prune(rule, rows, ids):
        points = copy_points(rows, "points", workers, ids[:count])
        return points, *fit_boxes(points, pieces, workers)
    own = np.empty_like(rows)
    fit = functools.partial(fitting.fit_and_copy, rows, ids, own)
    nodes, boxes, are_usable = _fit_pieces(fit, pieces, dimensions, workers)
    if not all(are_usable):
        _check_copy(own, rows, "points")
    return RowPoints(own.T, ids), nodes, boxes


def padded_width(count: int) -> int:
    return (count + BLOCK + 15 & -16) + 8  # an odd number of cache lines, or columns would collide


def room_for_points(count: int, dimensions: int, dtype: np.dtype) -> Points:
    width = padded_width(count)
    return _new(Points, (_empty((dimensions, width), dtype), _empty(width, _INT32)))


def copy_points(rows: Array, name: str, workers: int, order: Array = AS_THEY_ARE) -> Points:
    """Check `(n, d)` rows and copy them, as they are or in an `order`, into padded columns."""
    count, dimensions = rows.shape
    points = room_for_points(count, dimensions, rows.dtype)
    size = _piece_size(count, dimensions, workers)
    if count <= size:
        are_usable = copies.copy_rows(_packed(rows), order, *points, 0, True)
    else:
        copy = functools.partial(_copy_piece, rows, order, points, size)
        are_usable = all(threads.each(copy, range(0, count, size), workers))
    if not are_usable:
        _check_copy(points.coords, rows, name)
    return points


def _check_copy(copy: Array, rows: Array, name: str) -> None:
    """After an alarm, which may be false. The copy decides: `rows` may have changed meanwhile."""
    if not -MAX_COORDINATE <= float(copy.min()) <= float(copy.max()) <= MAX_COORDINATE:
        inputs.explain_refusal(rows, name)


def _copy_piece(rows: Array, order: Array, points: Points, size: int, start: int) -> bool:
    part = slice(start, start + size)
    source = _packed(rows if len(order) else rows[part])
    return copies.copy_rows(source, order[part], *points, start, part.stop >= len(rows))


def _packed(array: Array) -> Array:
    """Contiguous, aligned and read-only, so that all input shares one compiled form."""
    flags = array.flags
    packed = array[:] if flags.c_contiguous and flags.aligned else array.copy()
    packed.setflags(write=False)
    return packed


def rows_of(coords: Array, count: int, order: Array, workers: int) -> Array:
    """The way back from columns. With an `order`, each position goes to the row that it names."""
    rows = np.empty((count, len(coords)), coords.dtype)
    copy = functools.partial(copies.copy_columns, _packed(coords), order, rows)
    threads.spread(copy, 0, count, _piece_size(count, len(coords), workers), workers)
    return rows


def _divide_by_id(rule: Rule, rows: Array, workers: int) -> tuple[Array, list[Array]]:
    """The padded ids in tree order, and the nodes as `divide` gives them."""
    count, dimensions = rows.shape
    ids, box = np.arange(count + BLOCK, dtype=_INT32), np.zeros(2 * dimensions)
    ids[count:] = 0
    if count > rule.leaf_size and not fitting.fit_rows(rows, _sample_step(count, dimensions), box):
        inputs.check_coordinates(rows, "points")
    return ids, divide(rule, ChosenPoints(rows.T, ids), count, workers, box[1::2] - box[::2])


def _may_prune(rule: Rule, rows: Array, ids: Array) -> bool:
    """Whether points that come together in tree order are much nearer to each other than most."""
    count = len(rows)
    if count <= max(rule.leaf_size, _TOO_FEW_TO_PRUNE):
        return False
    places = np.arange(_PAIRS_TRIED) * (count // _PAIRS_TRIED)
    here, *others = rows[ids[(places + np.array([[0], [1], [count // 2]])) % count]]
    with np.errstate(all="ignore"):  # the rows are not yet checked
        near, far = np.sort(np.abs(others - here).sum(axis=2))[:, _PAIRS_TRIED // 2]
    return bool(near < far / 2)


def _sample_step(count: int, dimensions: int) -> int:
    size = min(max(_SAMPLED_COORDINATES // dimensions, _FEWEST_SAMPLED), _MOST_SAMPLED)
    return 1 + count // size if dimensions > MANY_AXES else 1


def divide(rule: Rule, points: Points, count: int, workers: int, widths: Any = None) -> list[Array]:
    """Put the points in tree order. Returns the nodes, in pieces that join up depth first.

    `widths` are the points' extents along each axis, if the caller has an estimate of them.
    """
    dimensions = len(points.coords)
    if widths is None:
        widths = np.inf
        if dimensions > MANY_AXES:  # too many for the splits to find out by themselves
            sample = points.coords[:, : count : _sample_step(count, dimensions)]
            widths = np.subtract(sample.max(axis=1), sample.min(axis=1), dtype=np.float64)
    size = _piece_size(count, dimensions, workers)
    if count <= size or count <= rule.leaf_size:
        nodes, used, _ = _grow(rule, points, 0, count, 0, False, widths)
        return [nodes[:used]]
    return _divide_in_pieces(rule, points, count, max(size, rule.leaf_size), widths, workers)


def _grow(
    rule: Rule, points: Points, start: int, end: int, depth: int, once: bool, widths: Any
) -> tuple[Array, int, Array]:
    """Room for nodes, how many of them `growth.grow` wrote, and its table of widths."""
    nodes = _empty(3 if once else 2 * (end - start), NODE)
    table = _empty((MAX_DEPTH, len(points.coords)))
    table[0] = widths
    return nodes, growth.grow(rule, points, start, end, depth, once, nodes, table), table


def _divide_in_pieces(
    rule: Rule, points: Points, count: int, size: int, widths: Any, workers: int
) -> list[Array]:
    """Split runs of over `size` points one at a time, and grow each of the others in one call."""
    root = Run(0, count, 0)
    halves: dict[Run, list[Run]] = {}
    inherited = {root: widths}  # so that where the pieces are cut changes no split

    def grow(run: Run) -> Array:
        once = run.end - run.start > size
        nodes, used, table = _grow(rule, points, *run, once, inherited.pop(run))
        if once:
            halves[run] = [Run(*half) for half in nodes[["start", "end", "depth"]][1:].tolist()]
            inherited.update(dict.fromkeys(halves[run], table[0].copy()))
        nodes.resize(1 if once else used, refcheck=False)
        return nodes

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
    if len(pieces) == 1:
        nodes = pieces[0]
        boxes = _empty((len(nodes), 2 * len(points.coords)))
        fitting.fit_boxes(points, nodes, boxes, 0, len(nodes))
        return nodes, boxes
    fit = functools.partial(fitting.fit_boxes, points)
    return _fit_pieces(fit, pieces, len(points.coords), workers)[:2]


def _fit_pieces(
    fit: Callable[..., Any], pieces: list[Array], dimensions: int, workers: int
) -> tuple[Array, Array, list[Any]]:
    """The nodes, their boxes, and what `fit(nodes, boxes, first, last)` said of each piece."""
    # Joined as bytes, because NumPy copies records one field at a time.
    nodes = np.concatenate([piece.view(np.uint8) for piece in pieces]).view(NODE)
    boxes = np.empty((len(nodes), 2 * dimensions))
    ranges = list(itertools.pairwise(itertools.accumulate(map(len, pieces), initial=0)))
    subtrees = [(first, last) for first, last in ranges if last - first > 1]
    outcomes = threads.each(lambda run: fit(nodes, boxes, *run), subtrees, workers)
    outcomes += [
        fit(nodes, boxes, first, last) for first, last in ranges[::-1] if last - first == 1
    ]
    return nodes, boxes, outcomes


def fans_of(nodes: Array, boxes: Array) -> tuple[Array, Fans, int]:
    """What searches walk: the planes and the fans. Also how many points are known to be copies."""
    shares, planes = _empty(len(nodes), _INT8), _empty(len(nodes), PLANE)
    count, sides = fans.plan_fans(nodes, shares), boxes.shape[1]
    empty: Any = _empty if count < _FEW_FANS else aligned_empty
    children = count * WIDTH
    arrays = (
        empty(children, _INT32),
        empty(children, _INT32),
        empty(children, _INT32),
        empty(children, _INT32),
        _empty(count, _INT32),
        empty(children * sides, np.float64),
        _empty(count * sides),
    )
    return planes, _new(Fans, arrays), fans.fill_fans(nodes, boxes, shares, arrays, planes)


def _piece_size(count: int, dimensions: int, workers: int) -> int:
    if count <= _WORTH_A_THREAD and count * dimensions <= _SUBTREE_COORDINATES:
        return count
    share = max(count // (2 * workers), _WORTH_A_THREAD) if workers > 1 else _SUBTREE
    return min(share, _SUBTREE, _SUBTREE_COORDINATES // dimensions)
