"""Sharing one search between many queries that are near each other and far from the points.

From afar, a sphere grazes the boxes of many leaves that hold nothing within it, and more of them
the larger the tree is. So such queries are gathered in small boxes, or *crowds*, and each crowd
searches only its own shortlist of the points.

Take any k points, and about each corner of a crowd's box, the ball that just holds them. A point
outside all the balls is farther than those k from every corner. The places to which one point is
nearer than another form a half-space, so it is farther from the whole box too. The shortlist is
what the balls hold. This is the filter of Kanungo and others, "An efficient k-means clustering
algorithm" (2002), and it needs the Euclidean metric.
"""

import itertools
from typing import NamedTuple

import numpy as np

from .._base import threads
from .._base.types import MAX_ID, Array
from .._index import building, static
from .._index.segment import IDENTITY, Segment
from .._kernels.build.split import Midpoint
from .._kernels.search.conditions import ALL_POINTS
from .._kernels.search.distances import Euclidean
from .._kernels.search.keyed import SAME
from ..results import Neighbors
from . import radius
from .executor import Collect, Search
from .outputs import room_for_neighbors

_FEWEST_QUERIES, _MOST_NEIGHBORS, _MOST_AXES = 2**15, 32, 3
_MOST_POINTS_PER_QUERY = 4  # each step reads every key and mark, so the queries must be many
_FIRST_SAMPLES = 8  # enough to turn most searches away
_WORK_FROM_AFAR = 26  # in blocks and fans, not counting one for each neighbour
_LARGEST_CROWD, _SMALLEST_CROWD = 128, 32
_LISTED_PER_QUERY = 8  # beyond this, as inside a hollow shape, sharing saves nothing
_CROWDS_AT_ONCE = 256
_MARGIN = 1 + 1e-9  # far above any rounding ...
_LEAST_REACH, _MOST_REACH = 1e-100, 1e100  # ... while no square vanishes or overflows
_NO_LIMIT = np.array([np.inf])


class _Crowds(NamedTuple):
    starts: Array  # each is a run of the ordered queries
    sizes: Array
    corners: Array  # [crowd, corner, axis]
    reaches: Array  # [crowd, corner]: the radius of its ball

    def only(self, chosen: Array | slice) -> "_Crowds":
        return _Crowds(*(field[chosen] for field in self))

    def turns(self) -> Array:
        skipped = self.starts - (self.sizes.cumsum() - self.sizes)
        return skipped.repeat(self.sizes) + np.arange(self.sizes.sum())


def may_pay(search: Search, collect: Collect) -> bool:
    """Whether the search is one that can be shared, and a few of its queries prove costly."""
    if not _FEWEST_QUERIES <= search.count <= MAX_ID or search.k > _MOST_NEIGHBORS:
        return False
    (segment, *others), only = search.segments, search.only
    if segment.size > _MOST_POINTS_PER_QUERY * search.count:
        return False
    is_euclidean = type(search.metric) is Euclidean and search.metric.period is None
    if others or not is_euclidean or segment.static.axis_count > _MOST_AXES or len(only.beyond):
        return False
    # Below, the tree's own points ask as strangers, so a clause must keep each from itself.
    if search.relation != ALL_POINTS and all(clause.test == SAME for clause in only.clauses):
        return False
    costly = _WORK_FROM_AFAR + search.k
    if search.sample_work(collect, 8 * costly, _FIRST_SAMPLES) <= costly / 2:
        return False
    return search.work_in_packets(collect, 8 * costly) > costly


def answer_from_afar(search: Search, out: Neighbors) -> Search:
    """Fill the rows of the queries that gain by it, and return the search for the others."""
    x, rows, crowds = _crowds(search)
    crowds = _with_reaches(search, crowds, rows)
    listed = radius.counted(_at_corners(search, crowds, rows)).reshape(crowds.reaches.shape)
    crowds = crowds.only(listed.sum(axis=1) <= _LISTED_PER_QUERY * crowds.sizes)
    found = radius.gathered(_at_corners(search, crowds, rows), 0, with_distances=False)
    offsets, widened = found.offsets[:: crowds.corners.shape[1]], np.pad(x, ((0, 0), (0, 1)))

    def answer(first: int) -> None:
        some = crowds.only(slice(first, first + _CROWDS_AT_ONCE))
        own, bounds = rows[some.turns()], offsets[first : first + _CROWDS_AT_ONCE + 1]
        step = 4 * some.reaches.max()
        lists = _side_by_side(search, found.indices[bounds[0] : bounds[-1]], np.diff(bounds), step)
        widened[own, -1] = (np.arange(len(some.sizes)) * step).repeat(some.sizes)
        arguments = widened, search.batch.radii, 1, search.k
        _fill(Search([lists], search.metric, *arguments, is_ordered=True).for_rows(own), out)

    threads.each(answer, range(0, len(crowds.sizes), _CROWDS_AT_ONCE), search.workers)
    arguments = search.batch.radii, search.workers, search.k, search.only
    rest = Search(search.segments, search.metric, x, *arguments, is_ordered=True)
    return rest.for_rows(np.delete(rows, crowds.turns()))


def _crowds(search: Search) -> tuple[Array, Array, _Crowds]:
    """The queries by row; the rows in order; and the crowds, each of which has one set of keys."""
    x = search.batch.queries
    if search.relation != ALL_POINTS:
        x = search.segments[0].static.embedded_rows().astype(np.float64, copy=False)
    points = building.copy_points(x, "x", search.workers)
    pieces = building.divide(Midpoint(_LARGEST_CROWD), points, len(x), search.workers)
    nodes, boxes = building.fit_boxes(points, pieces, search.workers)
    rows, is_leaf, axes = points.ids[: len(x)], nodes["right"] == 0, x.shape[1]
    starts, sides = nodes["start"][is_leaf], list(itertools.product((0, 1), repeat=axes))
    corners = boxes[is_leaf][:, 2 * np.arange(axes) + sides]
    sizes = np.diff(starts, append=len(x))
    is_kept = sizes >= _SMALLEST_CROWD
    for clause in search.only.clauses:
        keys = clause.query_keys[rows]
        is_kept &= np.minimum.reduceat(keys, starts) == np.maximum.reduceat(keys, starts)
    return x, rows, _Crowds(starts, sizes, corners, np.zeros(corners.shape[:2])).only(is_kept)


def _with_reaches(search: Search, crowds: _Crowds, rows: Array) -> _Crowds:
    """The crowds that are far for their size, with balls that hold their centres' neighbours."""
    low, high = crowds.corners[:, 0], crowds.corners[:, -1]
    only = search.only.of_rows(rows[crowds.starts])
    arguments = (low + high) / 2, _NO_LIMIT, search.workers, search.k, only
    centres = Search(search.segments, search.metric, *arguments)
    distances, indices = _fill(centres, room_for_neighbors(centres.count, search.k))
    least = np.maximum(np.linalg.norm(high - low, axis=1), _LEAST_REACH)
    is_far = (least < distances[:, -1]) & (distances[:, -1] < _MOST_REACH)
    crowds, (segment,) = crowds.only(is_far), search.segments
    neighbors = _points(segment, segment.find(indices[is_far].ravel())[1])
    neighbors = neighbors.reshape(-1, search.k, 1, low.shape[1])
    reaches = np.linalg.norm(neighbors - crowds.corners[:, None], axis=3).max(axis=1)
    return crowds._replace(reaches=reaches * _MARGIN)


def _at_corners(search: Search, crowds: _Crowds, rows: Array) -> Search:
    _, corners, axes = crowds.corners.shape
    only = search.only.of_rows(rows[crowds.starts].repeat(corners))
    arguments = crowds.corners.reshape(-1, axes), crowds.reaches.ravel(), search.workers, 0, only
    return Search(search.segments, search.metric, *arguments, is_ordered=True)


def _side_by_side(search: Search, indices: Array, lengths: Array, step: float) -> Segment:
    """Some shortlists as one tree, each a `step` further along a new axis than the one before."""
    (whole,) = search.segments
    entries = np.sort((np.arange(len(lengths)) << 32).repeat(lengths) + whole.find(indices)[1])
    lists, ids = np.divmod(entries[np.diff(entries, prepend=-1) > 0], 2**32)
    rows = np.column_stack([_points(whole, ids), lists * step])
    points = building.copy_points(rows, "points", 1)
    segment = Segment.of(static.of_columns(points, len(rows), 1), IDENTITY, None)
    return segment._replace(tree=segment.tree._replace(indices=whole.indices_of(ids)))


def _points(segment: Segment, ids: Array) -> Array:
    return segment.static.points_at(segment.static.positions(ids))


def _fill(search: Search, out: Neighbors) -> Neighbors:
    (segment,) = search.segments
    k = min(search.k, segment.size)
    search.run(segment, lambda room, _: room.nearest(out, k, 1.0, search.count))
    return out
