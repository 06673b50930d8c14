"""`KDTree`: building, inspecting, changing and keeping it. `_methods` has its searches."""

from __future__ import annotations  # so that `help` prints "ArrayLike", and not its definition

import copy
import copyreg
import os
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _arguments as arguments
from . import _storage as storage
from . import metrics, nodes
from ._base import inputs, labels, pickles, threads
from ._base.types import Array, Columns
from ._index import updates
from ._index.lookup import Lookup
from ._index.snapshot import Snapshot
from ._methods.grouping import Grouping
from ._methods.in_reach import InReach
from ._methods.learning import Learning
from ._methods.matching import Matching
from ._methods.measuring import Measuring
from ._methods.nearest import Nearest
from .explain import Explanation, explain
from .nodes import Node

if TYPE_CHECKING:
    from .numba_view import NumbaView

MetricLike = str | metrics.Metric | Callable[[Any, Any], float]


@pickles.exported_by("nearwood")
class KDTree(Nearest, InReach, Learning, Grouping, Matching, Measuring):
    """An exact k-d tree.

    Every answer is the one that a full scan with `tree.metric` gives, in order of (distance,
    index). Queries may run from many threads, also while another thread changes the tree.

    Parameters
    ----------
    points : array-like or data frame of shape (n, d)
        Finite real numbers; `n` may be 0. They are copied. float32 points are stored as float32,
        but queries are never rounded to it.
    values : sequence of length n, optional
        A label or a payload for each point.
    metric : str, Minkowski, Mahalanobis, Monotone or callable, optional
        "euclidean", "manhattan", "chebyshev", "cosine", "geographic" (latitude and longitude in
        degrees, to metres), "sky" (RA and Dec in degrees, to degrees), a metric object, or a
        function `f(a, b) -> float`. The default is Euclidean, but columns that are named as
        latitude and longitude, or as RA and Dec, need you to choose.
    period : float or array-like of shape (d,), optional
        The lengths of a periodic box; `inf` for an axis that does not wrap round. A point counts
        once, at the distance of its nearest image.
    split : {"midpoint", "cycle", "variance"}
        "midpoint" is the quickest. The others build a textbook tree, with a median point in each
        node. "cycle" takes the axes in turn. "variance" takes the axis whose variance, computed
        in float64, is greatest, and in a tie the lowest such axis.
    leaf_size : int, optional
        The most points in a leaf: by default 32, and 1 in a textbook tree.
    in_place : bool
        Save memory by keeping the points in your array, which must be writable float64 or float32.
        Its rows and those of `values` are reordered together, and indices refer to the new order.
        Searches are slower, and the first change to the tree copies the points. The metric must
        be an unweighted p-norm or a function, with no `period`.
    workers : int, optional
        Threads for the build, and the default for queries. `None` is every core that the process
        may use, or `NUMBA_NUM_THREADS`; -1 is every core.

    Attributes
    ----------
    metadata : dict
        Yours to fill with anything that JSON can hold. It is saved with the tree.

    Examples
    --------
    >>> tree = KDTree([(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)])
    >>> tree.query((8.5, 1))
    Neighbors(distances=array([0.5]), indices=array([4]))
    """

    def __init__(
        self,
        points: ArrayLike,
        values: Any = None,
        *,
        metric: MetricLike | None = None,
        period: ArrayLike | None = None,
        split: str = "midpoint",
        leaf_size: int | None = None,
        in_place: bool = False,
        workers: int | None = None,
    ) -> None:
        labels.check_aligned(points, "points", values, "values")
        rows = inputs.points(points)
        plan = arguments.plan(points, rows.shape[1], metric, period, split, leaf_size)
        self._workers = inputs.workers(workers)
        if in_place:
            self._snapshot = updates.first_in_place(points, values, plan, self._threads())
        else:
            self._snapshot = updates.first(rows, values, plan, self._threads())
        self._locks: dict[int, threading.RLock] = {}
        self.metadata: dict[str, Any] = {}

    # What the tree holds

    def __len__(self) -> int:
        return self._snapshot.size

    def __repr__(self) -> str:
        plan = self._snapshot.plan
        kind = f"{plan.dimensions}-D, {plan.metric.name}, {plan.split} splits"
        return f"<KDTree: {len(self):,} points, {kind}>"

    @property
    def count(self) -> int:
        """The number of stored points."""
        return len(self)

    @property
    def dimensions(self) -> int:
        """The number of coordinates of a point."""
        return self._snapshot.plan.dimensions

    @property
    def columns(self) -> Columns:
        """The column names of the first data frame of points that the tree got, or `None`."""
        return self._snapshot.plan.columns

    @property
    def value_columns(self) -> Columns:
        """The column names of the first data frame of values that the tree got, or `None`."""
        return self._snapshot.plan.value_columns

    @property
    def split(self) -> str:
        """The split rule."""
        return self._snapshot.plan.split

    @property
    def leaf_size(self) -> int:
        """The most points in a leaf."""
        return self._snapshot.plan.leaf_size

    @property
    def period(self) -> tuple[float, ...] | None:
        """The length of the periodic box along each axis, or `None`."""
        return getattr(self._snapshot.plan.metric, "period", None)

    @property
    def indices(self) -> Array:
        """The stored indices, ascending.

        Examples
        --------
        >>> tree = KDTree([[0], [1], [2]])
        >>> tree.remove(1)
        >>> tree.indices
        array([0, 2])
        """
        return self._snapshot.indices()

    @property
    def next_index(self) -> int:
        """The index that the next inserted point will get."""
        return self._snapshot.next_index

    @property
    def points(self) -> Lookup:
        """`tree.points[i]` is the point with index `i`; `i` may be an array or a slice.

        Examples
        --------
        >>> KDTree([(2, 3), (5, 4)]).points[1]
        array([5., 4.])
        """
        snapshot = self._snapshot
        return Lookup(snapshot, snapshot.points)

    @property
    def values(self) -> Lookup | None:
        """`tree.values[i]` is the value with index `i`. `None` if the tree has no values.

        Examples
        --------
        >>> tree = KDTree([(2, 3), (5, 4)], ["oak", "ash"])
        >>> print(tree.values[tree.nearest((6, 4)).indices])
        ash
        """
        snapshot = self._snapshot
        return None if snapshot.no_values is None else Lookup(snapshot, snapshot.values)

    @property
    def metric(self) -> Any:
        """The distance, as `tree.metric(a, b)`. It can be assigned; the period stays.

        Examples
        --------
        >>> tree = KDTree([(0, 0)])
        >>> tree.metric = "manhattan"
        >>> print(tree.metric((0, 0), (3, 4)))
        7.0
        """
        metric = self._snapshot.plan.metric
        return metric.function if type(metric) is metrics.Function else metric

    @metric.setter
    def metric(self, metric: MetricLike) -> None:
        if metric is None:
            raise TypeError("metric must be a name or a function, not None")
        with self._changing:
            resolved = metrics.resolve(metric, self.period, self.dimensions, self.columns)
            self._snapshot = updates.with_metric(self._snapshot, resolved, self._threads())

    # Looking inside. On a changed tree, nodes show a fresh build of the stored points.

    @property
    def root(self) -> Node | None:
        """The root node, or `None` if the tree is empty. Print it to see the tree.

        Examples
        --------
        >>> print(KDTree([(2, 3), (5, 4), (9, 6)], split="cycle").root)
        (5, 4) axis 0
        ├─ left  (2, 3)
        └─ right (9, 6)
        """
        return nodes.root(self._snapshot, self._threads())

    @property
    def leaves(self) -> int:
        """The number of leaves."""
        return nodes.leaves_and_depth(self._snapshot, self._threads())[0]

    @property
    def depth(self) -> int:
        """The number of levels."""
        return nodes.leaves_and_depth(self._snapshot, self._threads())[1]

    def nodes(self, order: str = "pre") -> Iterator[Node]:
        """Walk through every node.

        Parameters
        ----------
        order : {"pre", "in", "post", "level"}
            A node comes before, between or after its subtrees; or nodes come level by level.

        Returns
        -------
        iterator of Node

        Examples
        --------
        >>> tree = KDTree([(2, 3), (5, 4), (9, 6)], split="cycle")
        >>> [node.index for node in tree.nodes("post")]
        [0, 2, 1]
        """
        order, root = inputs.choice(order, "order", nodes.ORDERS), self.root
        return root.walk(order) if root else iter(())

    def explain(self, x: ArrayLike, k: int = 1) -> Explanation:
        """Record the textbook search for one point, step by step.

        Parameters
        ----------
        x : array-like of shape (d,)
            The point.
        k : int
            How many neighbours to find.

        Returns
        -------
        Explanation
            Print it to read it. A tree with `split="cycle"` gives the steps that textbooks show.

        Raises
        ------
        ValueError
            If the search takes more than about 200,000 steps. Also for a periodic, cosine,
            geographic, sky, weighted or Mahalanobis tree, where flat planes would mislead.

        Examples
        --------
        >>> tree = KDTree([(2, 3), (5, 4), (9, 6)], split="cycle")
        >>> [step.kind for step in tree.explain((9, 5)).steps]
        ['descend', 'measure', 'measure', 'prune']
        """
        snapshot = self._snapshot
        point, root = arguments.batch(snapshot.plan, x), nodes.root(snapshot, self._threads())
        return explain(root, snapshot.plan.metric, point, inputs.positive_integer(k, "k"))

    def for_numba(self) -> NumbaView:
        """Get the tree as it is now, to pass to your own `@numba.njit` functions.

        Later changes do not reach the view. On a changed tree, this costs a build.

        Returns
        -------
        NumbaView

        Raises
        ------
        TypeError
            If the metric is a Python function.

        Examples
        --------
        >>> import numba
        >>> @numba.njit
        ... def gap(view, x):
        ...     distance, index = view.nearest(x)
        ...     return distance
        >>> gap(KDTree([(0, 0), (9, 9)]).for_numba(), (3, 4))
        5.0
        """
        from .numba_view import NumbaView  # here, since few programs need it

        frozen = _tree_of(self._snapshot, 1, {})
        return NumbaView(frozen, frozen._snapshot, self._threads())

    # Changing and keeping

    def insert(self, points: ArrayLike, values: Any = None) -> Array:
        """Add points, all or none.

        Parameters
        ----------
        points : array-like of shape (d,) or (m, d)
            One point or a batch.
        values : optional
            The point's value, or one for each point. A tree that has values needs them, and a
            tree without values refuses them.

        Returns
        -------
        int64 array of shape (m,)
            The new points' indices.

        Examples
        --------
        >>> tree = KDTree([(2, 3)], ["oak"])
        >>> tree.insert([(5, 4), (9, 6)], ["ash", "elm"])
        array([1, 2])
        """
        with self._changing:
            snapshot = self._snapshot
            rows, shape = arguments.queries(snapshot.plan, points, "points")
            if values is not None:
                values = arguments.new_values(snapshot, points, shape, values)
            changed = updates.insert(snapshot, rows, values, self._workers)
            self._snapshot = (
                changed if type(points) is np.ndarray else updates.with_columns(changed, points)
            )
        return np.arange(snapshot.next_index, changed.next_index)

    def remove(self, indices: ArrayLike) -> None:
        """Remove points, all or none. Their indices are never used again.

        Parameters
        ----------
        indices : int or array-like of int
            The points to remove. A repeated index counts once.

        Raises
        ------
        KeyError
            If an index is not stored.

        Examples
        --------
        >>> tree = KDTree([[0], [1], [5]])
        >>> tree.remove([0, 1])
        >>> tree.query([0]).indices
        array([2])
        """
        distinct = inputs.distinct(inputs.indices(indices, "indices").ravel())
        with self._changing:
            self._snapshot = updates.remove(self._snapshot, distinct, self._threads())

    def update(self, indices: ArrayLike, points: ArrayLike) -> None:
        """Move points, all or none. They keep their indices and values.

        Parameters
        ----------
        indices : int or array-like of int
            The points to move, each once.
        points : array-like of shape (d,) or (m, d)
            Their new coordinates.

        Raises
        ------
        KeyError
            If an index is not stored.

        Examples
        --------
        >>> tree = KDTree([(2, 3), (5, 4)])
        >>> tree.update(1, (0, 0))
        >>> tree.points[1]
        array([0., 0.])
        """
        chosen = inputs.indices(indices, "indices").ravel()
        with self._changing:
            rows, shape = arguments.queries(self._snapshot.plan, points, "points")
            if len(chosen) != len(rows):
                raise ValueError(f"points has {len(rows)} rows for {len(chosen)} indices")
            if shape:
                labels.check_aligned(indices, "indices", points, "points")
            changed = updates.move(self._snapshot, chosen, rows, self._threads())
            self._snapshot = updates.with_columns(changed, points)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `nearwood.load`, whole or not at all.

        Parameters
        ----------
        path : str or path
            The file, which is replaced if it exists.

        Raises
        ------
        TypeError
            If values are other than numbers, text or times, or the metric is a function.
            `pickle` works for such trees.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     KDTree([(2, 3), (5, 4)]).save(f"{folder}/two.tree")
        ...     os.listdir(folder)
        ['two.tree']
        """
        storage.save(path, self._snapshot, self.metadata, self._threads())

    def __copy__(self) -> Self:
        twin = type(self).__new__(type(self))
        pickles.assign(twin, pickles.attributes(super().__getstate__()))
        twin._locks, twin.metadata = {}, copy.copy(self.metadata)
        return twin

    def __getstate__(self) -> pickles.State:
        description, arrays = storage.to_pickle(self._snapshot, self._threads())
        ours = {"description": description, "arrays": arrays, "workers": self._workers}
        return pickles.versioned(super().__getstate__(), ours, ("_snapshot", "_workers", "_locks"))

    def __setstate__(self, state: pickles.State) -> None:
        others, ours = pickles.opened(state)
        pickles.assign(self, {**others, "_locks": {}})
        if ours is not None:
            self._workers = ours["workers"]
            self._snapshot = storage.from_pickle(ours["description"], ours["arrays"])

    # Shared steps

    @property
    def _changing(self) -> threading.RLock:
        """The lock for changes. Each process has its own, so a forked child never finds it held."""
        process = threads.process_id
        return self._locks.get(process) or self._locks.setdefault(process, threading.RLock())


def load(path: str | os.PathLike[str], *, mmap: bool = False, workers: int | None = None) -> KDTree:
    """Open a tree that `KDTree.save` wrote.

    Parameters
    ----------
    path : str or path
        The file. Every byte of it is checked, and no code in it is run.
    mmap : bool
        Map the file instead of copying it, so that all the processes that load it share one copy
        in memory. Nothing may then write into the file; saving over it is safe.
    workers : int, optional
        As for `KDTree`.

    Returns
    -------
    KDTree

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved tree, or has a newer format.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     KDTree([(2, 3), (5, 4)]).save(f"{folder}/two.tree")
    ...     load(f"{folder}/two.tree")
    <KDTree: 2 points, 2-D, euclidean, midpoint splits>
    """
    workers = inputs.workers(workers)
    snapshot, metadata = storage.load(path, mmap, threads.count(workers))
    return _tree_of(snapshot, workers, metadata)


def _tree_of(snapshot: Snapshot, workers: int | None, metadata: dict[str, Any]) -> KDTree:
    tree = KDTree.__new__(KDTree)
    tree._snapshot, tree._workers, tree._locks, tree.metadata = snapshot, workers, {}, metadata
    return tree


# A view is pickled as the way to it from a tree, so that its pickle too names nothing internal.


def _way_to_lookup(view: Lookup) -> tuple[Any, ...]:
    return getattr, (_tree_of(view._snapshot, 1, {}), view._look_up.__name__)


def _way_to_node(node: Node) -> tuple[Any, ...]:
    if node.parent is not None:
        return getattr, (node.parent, "left" if node.start == node.parent.start else "right")
    segment = node._segment
    last = segment.indices_of(np.array([segment.size - 1])).item()
    no_values = None if segment.values is None else segment.values[:0]
    return getattr, (_tree_of(Snapshot(node._plan, (segment,), last + 1, no_values), 1, {}), "root")


copyreg.pickle(Lookup, _way_to_lookup)
copyreg.pickle(Node, _way_to_node)
