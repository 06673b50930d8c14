"""Light, read-only views of a tree's nodes, for reading, walking and drawing it."""

import functools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._base import inputs
from ._base.types import Array, Columns
from ._index.segment import Segment
from ._index.snapshot import Snapshot
from ._index.static import Plan, StaticTree

__all__ = ["ORDERS", "Node"]

ORDERS = ("pre", "in", "post", "level")

_PRINTED_LEVELS = 5
_PRINTED_AXES = 6
_PRINTED_CHARACTERS = 40


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """A node of a tree, from `tree.root` or `tree.nodes()`. Print it to see five levels below it.

    In a textbook tree each node holds one point, and its splitting plane goes through that point.
    In the default tree only the leaves hold points. A node is read-only: after `insert`, `remove`
    or `update` it still shows the old tree, and `tree.root` shows a fresh build of the new one.

    Cosine, geographic and sky trees search among unit vectors. Their nodes show a second tree,
    which is built on the coordinates that you gave.

    Attributes
    ----------
    start, end : int
        The subtree has the points `tree.root.subtree_indices[start:end]`.
    level : int
        How far down the node is; 0 at the root.
    parent : Node or None
        `None` at the root.

    Examples
    --------
    >>> import nearwood
    >>> root = nearwood.KDTree([(2, 3), (5, 4), (9, 6)], split="cycle").root
    >>> root.axis, root.cut, root.left
    (0, 5.0, <Node (2, 3)>)
    """

    _segment: Segment
    _plan: Plan
    _number: int  # its row in the array of nodes; unused in a textbook tree
    start: int
    end: int
    level: int
    parent: "Node | None" = None

    @property
    def count(self) -> int:
        """The number of points in the subtree."""
        return self.end - self.start

    @property
    def is_leaf(self) -> bool:
        """Whether the node has no children."""
        return self.count <= self._plan.leaf_size

    @property
    def is_textbook(self) -> bool:
        """Whether the tree was built with `split="cycle"` or `"variance"`."""
        return self._plan.split != "midpoint"

    @functools.cached_property
    def axis_names(self) -> tuple[str, ...]:
        """What `explain` calls each axis: its column's name, or else x, y or z, or its number."""
        dimensions, columns = self._plan.dimensions, self._plan.columns
        return tuple(axis_name(axis, dimensions, columns) for axis in range(dimensions))

    @functools.cached_property
    def axis(self) -> int | None:
        """The axis that the node splits on.

        It is `None` in a leaf of the default tree, and in any leaf of several points.
        """
        if self.is_textbook:
            return None if self.is_leaf and self.count > 1 else int(self._chart.axes[self._middle])
        return None if self.is_leaf else int(self._chart.nodes["axis"][self._number])

    @functools.cached_property
    def cut(self) -> float | None:
        """The plane's coordinate on `axis`. A point exactly on it may be in either child."""
        if (axis := self.axis) is None:
            return None
        if self.is_textbook:
            return float(self._chart.points.coords[axis, self._middle])
        return float(self._chart.nodes["cut"][self._number])

    @property
    def left(self) -> "Node | None":
        """The child with the lower coordinates on `axis`, or `None`."""
        return self._child(self._number + 1, self.start, self._own.start)

    @property
    def right(self) -> "Node | None":
        """The child with the higher coordinates on `axis`, or `None`."""
        return self._child(self._right_number, self._own.stop, self.end)

    @property
    def indices(self) -> Array:
        """The indices of the points that this node itself holds, ascending."""
        return self._segment.indices_of(self._own_ids)

    @property
    def subtree_indices(self) -> Array:
        """The indices of all the points in the subtree, from its left to its right."""
        return self._segment.indices_of(self._chart.ids[self.start : self.end])

    @property
    def subtree_points(self) -> Array:
        """The coordinates of `subtree_indices`, with periodic axes and longitudes wrapped."""
        return self._chart.points.coords[:, self.start : self.end].T.copy()

    @property
    def points(self) -> Array:
        """The coordinates of the points that this node itself holds."""
        return self._segment.static.rows(self._own_ids)

    @property
    def index(self) -> int | None:
        """The index of the node's point; `None` unless it holds exactly one."""
        return int(self.indices[0]) if self._holds_one else None

    @property
    def position(self) -> Array | None:
        """The coordinates of the node's point; `None` unless it holds exactly one."""
        return self.points[0] if self._holds_one else None

    @property
    def value(self) -> Any:
        """The value of the node's point; `None` unless it holds exactly one that has a value."""
        values = self._segment.values
        return values[self._own_ids][0] if self._holds_one and values is not None else None

    @property
    def region(self) -> tuple[Array, Array]:
        """The node's cell, which is the box of space that it covers, as corners `(low, high)`.

        The planes of its ancestors are the cell's sides. Where there is none, it is infinite.

        Examples
        --------
        >>> import nearwood
        >>> root = nearwood.KDTree([(2, 3), (5, 4), (9, 6)], split="cycle").root
        >>> root.left.region
        (array([-inf, -inf]), array([ 5., inf]))
        """
        low, high = np.full(self._plan.dimensions, -np.inf), np.full(self._plan.dimensions, np.inf)
        for (axis, is_left), cut in self._walls.items():
            (high if is_left else low)[axis] = cut
        return low, high

    def walk(self, order: str = "pre") -> Iterator["Node"]:
        """Walk through the nodes of the subtree.

        Parameters
        ----------
        order : {"pre", "in", "post", "level"}
            Whether a node comes before, between or after its two subtrees. "level" gives the
            nodes level by level, from the top.

        Returns
        -------
        iterator of Node

        Examples
        --------
        >>> import nearwood
        >>> root = nearwood.KDTree([(2, 3), (5, 4), (9, 6)], split="cycle").root
        >>> [node.label for node in root.walk("in")]
        ['(2, 3)', '(5, 4)', '(9, 6)']
        """
        if inputs.choice(order, "order", ORDERS) == "level":
            queue = deque([self])
            while queue:
                yield (node := queue.popleft())
                queue.extend(child for child in (node.left, node.right) if child)
            return
        visits = [self.left, self.right]
        visits.insert(ORDERS.index(order), self)
        for visit in visits:
            if visit is self:
                yield self
            elif visit:
                yield from visit.walk(order)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        return f"<Node {self._summary()}>"

    def __str__(self) -> str:
        if self.parent is None and self.is_leaf and self.count > 1 and not self.is_textbook:
            return f'{self.label} (split="cycle" builds a tree with one point in each node)'
        return "\n".join(self._lines(_PRINTED_LEVELS))

    @property
    def label(self) -> str:
        """A short name: the node's point, its plane, or how many points it holds."""
        if self._holds_one:
            return format_point(self.points[0])
        return (
            f"leaf of {self.count:,} points"
            if self.is_leaf
            else f"axis {self.axis} at {self.cut:.10g}"
        )

    def _summary(self) -> str:
        summary = self.label
        if self._holds_one and not self.is_leaf:
            summary += f" axis {self.axis}"
        if self._holds_one and self._segment.values is not None:
            summary += f" = {format_value(self.value)}"
        return summary

    def _lines(self, levels: int) -> list[str]:
        if levels == 1 and not self.is_leaf:
            return [f"{self._summary()} … {self.count - len(self._own):,} more below"]
        lines = [self._summary()]
        children = [
            (side, node) for side, node in (("left ", self.left), ("right", self.right)) if node
        ]
        for side, child in children:
            branch, trunk = ("└─", "   ") if child is children[-1][1] else ("├─", "│  ")
            first, *rest = child._lines(levels - 1)
            lines += [f"{branch} {side} {first}", *(trunk + line for line in rest)]
        return lines

    def _child(self, number: int, start: int, end: int) -> "Node | None":
        if start == end:
            return None
        return Node(self._segment, self._plan, number, start, end, self.level + 1, self)

    @functools.cached_property
    def _walls(self) -> dict[tuple[int | None, bool], float | None]:
        """The cuts that enclose this node's cell, by (axis, whether the cell is left of it)."""
        if (parent := self.parent) is None:
            return {}
        return {**parent._walls, (parent.axis, self.start == parent.start): parent.cut}

    @property
    def _identity(self) -> tuple[int, int, int]:
        return id(self._segment.static), self.start, self.end

    @functools.cached_property
    def _chart(self) -> StaticTree:
        """The tree on the caller's own axes, which is not always the one that is searched."""
        return self._segment.static.charted(self._plan, 1)

    @property
    def _middle(self) -> int:
        return (self.start + self.end) // 2

    @property
    def _right_number(self) -> int:
        return (
            0 if self.is_textbook else self._number + int(self._chart.nodes["right"][self._number])
        )

    @functools.cached_property
    def _own(self) -> range:
        """The positions of the node's own points. They lie between its children's."""
        if self.is_leaf:
            return range(self.start, self.end)
        if self.is_textbook:
            return range(self._middle, self._middle + 1)
        divide = int(self._chart.nodes["start"][self._right_number])
        return range(divide, divide)

    @functools.cached_property
    def _own_ids(self) -> Array:
        return np.sort(self._chart.ids[self._own.start : self._own.stop])

    @property
    def _holds_one(self) -> bool:
        return len(self._own) == 1


def root(snapshot: Snapshot, workers: int) -> Node | None:
    """What `KDTree.root` gives."""
    if not snapshot.size:
        return None
    segment = snapshot.whole(workers)
    segment.static.charted(snapshot.plan, workers)
    return Node(segment, snapshot.plan, 0, 0, snapshot.size, 0)


def leaves_and_depth(snapshot: Snapshot, workers: int) -> tuple[int, int]:
    """What `KDTree.leaves` and `KDTree.depth` give."""
    plan = snapshot.plan
    if plan.split != "midpoint" or not snapshot.size:
        return _textbook_shape(snapshot.size, plan.leaf_size)
    nodes = snapshot.whole(workers).static.charted(plan, workers).nodes
    return (len(nodes) + 1) // 2, int(nodes["depth"].max()) + 1


@functools.lru_cache(maxsize=256)
def _textbook_shape(count: int, leaf_size: int) -> tuple[int, int]:
    """Count leaves and levels. With median splits they depend only on the number of points."""
    if count <= leaf_size:
        return (1, 1) if count else (0, 0)
    left, right = (
        _textbook_shape(count // 2, leaf_size),
        _textbook_shape((count - 1) // 2, leaf_size),
    )
    return left[0] + right[0], 1 + left[1]


def axis_name(axis: int, dimensions: int, columns: Columns) -> str:
    """The column's name; or else x, y or z; or the axis's number, beyond three dimensions."""
    if columns:
        return format_value(columns[axis])
    return "xyz"[axis] if dimensions <= 3 else f"axis {axis}"


def format_point(point: Array, digits: int = 10) -> str:
    """A point's first few coordinates, in brackets."""
    digits = min(digits, 7) if point.itemsize == 4 else digits
    shown = [f"{coordinate:.{digits}g}" for coordinate in point[:_PRINTED_AXES]]
    return f"({', '.join(shown + ['…'] * (len(point) > _PRINTED_AXES))})"


def format_value(value: Any, width: int = _PRINTED_CHARACTERS) -> str:
    """One short line, with control characters escaped so that no terminal obeys them."""
    text = f"{value:.6g}" if isinstance(value, float | np.floating) else str(value)
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: width + 1])
    return text if len(text) <= width else text[: width - 1] + "…"
