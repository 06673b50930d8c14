"""The engine's node views under SciPy's two sets of names."""

import functools

import numpy as np

from .._base.pickles import exported_by
from .._base.types import Array
from ..nodes import Node
from ..tree import KDTree


@exported_by("nearwood.spatial")
class cKDTreeNode:
    """A node of `cKDTree.tree`. Its points are `tree.indices[start_idx:end_idx]`.

    `split_dim` is -1 in a leaf, `children` counts the points below, and `level` is 0 at the root.

    Examples
    --------
    >>> from nearwood.spatial import cKDTree
    >>> root = cKDTree([[0], [1], [8]], leafsize=2).tree
    >>> root.children, root.split_dim, root.greater.indices
    (3, 0, array([2]))
    """

    def __init__(self, tree: KDTree, node: Node | None) -> None:
        """`node` is `None` for the root of an empty tree, which is a leaf."""
        self._tree, self._node = tree, node
        self.level, self.start_idx, self.end_idx = (
            (node.level, node.start, node.end) if node else (0, 0, 0)
        )
        self.children = self.end_idx - self.start_idx
        self.split_dim, self.split = (
            (node.axis, node.cut) if node and not node.is_leaf else (-1, 0.0)
        )

    @property
    def indices(self) -> Array:
        """The indices of all the points below the node."""
        return self._node.subtree_indices if self._node else np.empty(0, np.intp)

    @property
    def data_points(self) -> Array:
        """The coordinates of those points."""
        return self._tree.points[self.indices]

    @functools.cached_property
    def lesser(self) -> "cKDTreeNode | None":
        """The child on the low side of `split`, or `None` in a leaf."""
        return self._child(self._node and self._node.left)

    @functools.cached_property
    def greater(self) -> "cKDTreeNode | None":
        """The child on the high side of `split`, or `None` in a leaf."""
        return self._child(self._node and self._node.right)

    def _child(self, node: Node | None) -> "cKDTreeNode | None":
        return cKDTreeNode(self._tree, node) if node else None


@functools.total_ordering
class node:
    """A node of `KDTree.tree`. Nodes have an arbitrary order, so that a heap can hold them.

    Examples
    --------
    >>> from nearwood.spatial import KDTree
    >>> isinstance(KDTree([[0], [1], [8]]).tree, KDTree.node)
    True
    """

    def __lt__(self, other: object) -> bool:
        return id(self) < id(other)


@exported_by("nearwood.spatial")
class leafnode(node):
    """A leaf of `KDTree.tree`, which holds `children` points.

    Examples
    --------
    >>> from nearwood.spatial import KDTree
    >>> KDTree([[0], [1], [8]], leafsize=2).tree.greater.idx
    array([2])
    """

    __qualname__ = "KDTree.leafnode"

    def __init__(self, view: cKDTreeNode) -> None:
        self._node, self.children = view, view.children

    @property
    def idx(self) -> Array:
        """The indices of the leaf's points."""
        return self._node.indices


@exported_by("nearwood.spatial")
class innernode(node):
    """A node of `KDTree.tree` that divides `children` points at `split`, on the axis `split_dim`.

    Examples
    --------
    >>> from nearwood.spatial import KDTree
    >>> root = KDTree([[0], [1], [8]], leafsize=2).tree
    >>> root.less.children, root.greater.children
    (2, 1)
    """

    __qualname__ = "KDTree.innernode"

    def __init__(self, view: cKDTreeNode) -> None:
        self._node, self.children = view, view.children
        self.split_dim, self.split = view.split_dim, view.split

    @functools.cached_property
    def less(self) -> node:
        """The child on the low side of `split`."""
        return wrapped(self._node.lesser)

    @functools.cached_property
    def greater(self) -> node:
        """The child on the high side of `split`."""
        return wrapped(self._node.greater)


def wrapped(view: cKDTreeNode | None) -> node:
    assert view is not None  # an inner node has both children
    return leafnode(view) if view.split_dim == -1 else innernode(view)
