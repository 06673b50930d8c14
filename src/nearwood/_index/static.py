"""A tree over a fixed set of points: what one build makes. It knows them by id, 0 to n - 1."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._base import inputs, threads
from .._base.types import Array
from .._kernels.build import copies
from .._kernels.build.fans import restore_nodes
from .._kernels.build.split import Median, Midpoint
from .._kernels.layout import BLOCK, NODE, BorrowedPoints, Points, RowPoints, UnitRows
from .._kernels.search import scan
from ..metrics import Cosine, Metric, unit_divisors
from . import building

Derived = TypeVar("Derived")

SPLITS = ("midpoint", "cycle", "variance")
BUCKET = BLOCK

_SHORT_ROW = 48  # axes
_FEW_COORDINATES = 2**20
_BY_MIDPOINT = Midpoint(BUCKET)
_NO_AXES = np.empty(0, np.int32)


class Plan(NamedTuple):
    """How every part of one `KDTree` is built."""

    dimensions: int
    columns: inputs.Columns
    metric: Metric
    split: str
    leaf_size: int
    value_columns: inputs.Columns = None  # the names of the values' columns, if they are rows
    is_metric_assumed: bool = False  # the caller named none, so degrees must be refused


class StaticTree:
    """The arrays of `_kernels.layout`, which nothing changes once they are built.

    `axes` is that of the rule `Median`. `originals` holds the caller's rows, by id, if the
    metric has embedded them. `box` has the low and the high end of each axis in turn, and `copies`
    is how many points are known to repeat another.
    """

    def __init__(
        self,
        count: int,
        points: Points,
        nodes: Array,
        boxes: Array,
        axes: Array,
        originals: Array | None,
    ) -> None:
        self.count, self.axes, self.originals = count, axes, originals
        self.points: Any = points
        self.planes, self.fans, self.copies = building.fans_of(nodes, boxes)
        self.box = boxes[0].copy()
        self._derived: dict[Any, Any] = {}

    def derived(self, make: Callable[..., Derived], *arguments: Any) -> Derived:
        """`make(self, *arguments)`, computed on first use and kept."""
        if make not in self._derived:
            self._derived[make] = make(self, *arguments)
        return self._derived[make]

    @property
    def ids(self) -> Array:
        """The id at each position."""
        return self.points.ids[: self.count]

    @property
    def nodes(self) -> Array:
        """The binary tree, without lowest ids. Searches do not need it, so it is made on demand."""
        return self.derived(restored_nodes)

    @property
    def axis_count(self) -> int:
        """The number of coordinates in the space of the search."""
        return len(self.points.coords)

    @property
    def dtype(self) -> np.dtype[Any]:
        return (self.points.coords if self.originals is None else self.originals).dtype

    @property
    def is_borrowed(self) -> bool:
        return isinstance(self.points, BorrowedPoints)

    def positions(self, ids: Array) -> Array:
        return ids if self.is_borrowed else self.derived(positions_by_id)[ids]

    def rows(self, ids: Array | None = None) -> Array:
        """The caller's coordinates of some points, or of all in order of id."""
        if self.originals is not None:
            return self.originals if ids is None else self.originals[ids]
        return self.embedded_rows() if ids is None else self.points.coords.T[self.positions(ids)]

    def points_at(self, positions: Array) -> Array:
        """Rows of float64, in the space of the search."""
        columns = self.points.coordinate(slice(None), positions)
        return np.reshape(columns, (self.axis_count, len(positions))).T

    def in_columns(self) -> Points:
        """The points in padded columns, made now if need be. Borrowed points stay as they are."""
        if type(self.points) is RowPoints:
            rows = self.points.coords.T
            columns = building.copy_points(rows, "points", 1)
            columns.ids[: self.count] = self.ids
            return columns
        return _columns(self) if isinstance(self.points, UnitRows) else self.points

    def in_rows(self) -> Points:
        """The points with the coordinates of each side by side, made now if need be."""
        if type(self.points) is not Points:
            return self.points
        rows = building.rows_of(self.points.coords, self.count, building.AS_THEY_ARE, 1)
        return RowPoints(rows.T, self.points.ids)

    def compact(self, metric: Metric) -> "StaticTree":
        """Drop the unit vectors of long float32 rows, which take twice the room of the rows."""
        rows = self.originals
        if not isinstance(metric, Cosine) or rows is None or rows.itemsize == 8:
            return self
        if rows.shape[1] > _SHORT_ROW and rows.size >= _FEW_COORDINATES:
            divisors = np.ones((2, len(self.points.ids)))
            divisors[:, : self.count] = unit_divisors(rows)[self.ids].T
            self.points = UnitRows(rows.T, self.points.ids, divisors)
        return self

    def embedded_rows(self) -> Array:
        """A copy of the coordinates that searches use, in order of id."""
        if type(self.points) is Points:
            return building.rows_of(self.points.coords, self.count, self.points.ids, 1)
        return self.points.coords.T[self.positions(np.arange(self.count))]

    def charted(self, plan: Plan, workers: int) -> "StaticTree":
        """The same points in a tree whose axes are the caller's, for boxes and for pictures."""
        return self.derived(_charted, plan, workers) if plan.metric.bends else self


def restored_nodes(tree: StaticTree) -> Array:
    nodes = np.zeros(len(tree.planes), NODE)
    restore_nodes(tree.planes, tree.count, nodes)
    return nodes


def _columns(tree: StaticTree) -> Points:
    columns = np.empty((tree.axis_count, len(tree.points.ids)))
    copy = functools.partial(copies.copy_blocks, tree.points, columns)
    threads.spread(copy, 0, tree.count, BLOCK * (1 + 2**17 // tree.axis_count), 1)
    columns[:, tree.count :] = 0
    return Points(columns, tree.points.ids)


def positions_by_id(tree: StaticTree) -> Array:
    positions = np.empty(tree.count, np.int32)
    positions[tree.ids] = np.arange(tree.count, dtype=np.int32)
    return positions


def _charted(tree: StaticTree, plan: Plan, workers: int) -> StaticTree:
    return build(plan.metric.chart(tree.rows()), plan._replace(metric=Metric()), workers)


def build(rows: Array, plan: Plan, workers: int) -> StaticTree:
    """Build from a copy of one or more rows."""
    originals = None
    if plan.metric.embeds:
        inputs.check_coordinates(rows, "points")
        originals = np.array(rows, order="C")
        rows = plan.metric.embed(originals, "points")
    rule = _rule(plan, len(rows))
    points, nodes, boxes = building.tree_of(rule, rows, scan.serves(plan.metric.compiled), workers)
    built = StaticTree(len(rows), points, nodes, boxes, getattr(rule, "axes", _NO_AXES), originals)
    return built if originals is None else built.compact(plan.metric)


def with_axis(tree: StaticTree, coordinates: Array, workers: int) -> StaticTree:
    """A tree of the same points in the space of the search, with one more axis, by position."""
    old, count = tree.in_columns(), tree.count
    points = building.room_for_points(count, tree.axis_count + 1, old.coords.dtype)
    points.coords[:-1, :count], points.coords[-1, :count] = old.coords[:, :count], coordinates
    points.coords[:, count:], points.ids[:count], points.ids[count:] = 0, tree.ids, 0
    return of_columns(points, count, workers)


def of_columns(points: Points, count: int, workers: int) -> StaticTree:
    """Build by reordering checked, padded points, which the tree then keeps."""
    pieces = building.divide(_BY_MIDPOINT, points, count, workers)
    return StaticTree(count, points, *building.fit_boxes(points, pieces, workers), _NO_AXES, None)


def in_layers(tree: StaticTree, coordinates: Array, workers: int) -> StaticTree:
    """Like `with_axis`, but that axis only guides the cuts, and is then dropped.

    The two sides of such a cut overlap in space, so no fan below it has walls. Its plane leads
    queries to either side, which does no harm: any leaf will do for a home.
    """
    built, axes = with_axis(tree, coordinates, workers), tree.axis_count
    walls = built.fans.walls.reshape(-1, axes + 1, 2)
    overlaps = np.isfinite(walls[:, -1, 0]) | np.isfinite(walls[:, -1, 1])
    overlaps[0] = built.planes["axis"][0] == axes  # then queries do better to start at the root
    built.fans = built.fans._replace(
        walls=np.where(overlaps[:, None, None], [np.inf, -np.inf], walls[:, :-1]).flatten(),
        boxes=built.fans.boxes.reshape(len(walls), axes + 1, -1)[:, :-1].flatten(),
    )
    built.points, built.box = Points(built.points.coords[:-1], built.points.ids), tree.box
    built.planes["axis"] %= axes
    return built


def build_in_place(
    rows: Array, plan: Plan, workers: int, follow: Callable[[Array], None]
) -> StaticTree:
    """Build by reordering `rows`. `follow` is told the new order, also after a Ctrl-C."""
    inputs.check_coordinates(rows, "points")
    points = BorrowedPoints(rows.T, np.arange(len(rows) + BLOCK, dtype=np.int32))
    rule = _rule(plan, len(rows))
    try:
        pieces = building.divide(rule, points, len(rows), workers)
    finally:
        follow(points.ids[: len(rows)])
    points.ids.sort()
    nodes, boxes = building.fit_boxes(points, pieces, workers)
    del pieces
    return StaticTree(len(rows), points, nodes, boxes, getattr(rule, "axes", _NO_AXES), None)


def _rule(plan: Plan, count: int) -> building.Rule:
    if plan.split == "midpoint":
        return _BY_MIDPOINT if plan.leaf_size == BUCKET else Midpoint(min(plan.leaf_size, count))
    return Median(BUCKET, plan.split == "variance", np.zeros(count, np.int32))
