"""`KDTree`: each method checks its arguments, takes the current snapshot and hands over."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _storage as storage
from . import metrics, nodes
from ._base import inputs, memory, payloads, threads
from ._base.types import Array
from ._index import static, updates
from ._index.lookup import Lookup
from ._index.snapshot import Snapshot
from ._learn import learning
from ._learn.learning import NO_FILL
from ._search import boxes, knn, pairs, radius
from ._search.batches import EVERYONE
from .explain import Explanation, explain
from .nodes import Node
from .results import Matches, Neighbors, Pairs

MetricLike = str | metrics.Metric | Callable[[Any, Any], float]

_UNLIMITED = np.array([math.inf])


class KDTree:
    """An exact k-d tree.

    Every answer is the one that a full scan with `tree.metric` gives, in order of (distance,
    index). Queries may run from many threads, also while another thread changes the tree.

    Parameters
    ----------
    points : array-like of shape (n, d)
        Finite real numbers. They are copied; float32 stays float32.
    values : sequence of length n, optional
        A label or a payload for each point.
    metric : str, Minkowski, Monotone or callable
        "euclidean", "manhattan", "chebyshev", "cosine", "geographic" (latitude and longitude in
        degrees, to metres), `Minkowski(p)`, or a function `f(a, b) -> float`.
    period : float or array-like of shape (d,), optional
        The lengths of a periodic box; `inf` for an axis that does not wrap round.
    split : {"midpoint", "cycle", "variance"}
        The tuned tree, or a textbook one with a median point in each node.
    leaf_size : int, optional
        The most points in a leaf: by default 64, and 1 in a textbook tree.
    in_place : bool
        Keep the points in the caller's array, whose rows are reordered together with `values`.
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
        metric: MetricLike = "euclidean",
        period: ArrayLike | None = None,
        split: str = "midpoint",
        leaf_size: int | None = None,
        in_place: bool = False,
        workers: int | None = None,
    ) -> None:
        rows, columns = inputs.points(points), inputs.columns_of(points)
        split = inputs.choice(split, "split", static.SPLITS)
        if leaf_size is None:
            leaf_size = static.BUCKET if split == "midpoint" else 1
        leaf_size = inputs.positive_integer(leaf_size, "leaf_size")
        resolved = metrics.resolve(metric, period, rows.shape[1], columns)
        plan = static.Plan(rows.shape[1], columns, resolved, split, leaf_size)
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
    def columns(self) -> inputs.Columns:
        """The column names of the data frame that the tree was built from, or `None`."""
        return self._snapshot.plan.columns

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
        """The stored indices, ascending."""
        return self._snapshot.indices()

    @property
    def next_index(self) -> int:
        """The index that the next inserted point will get."""
        return self._snapshot.next_index

    @property
    def points(self) -> Lookup:
        """`tree.points[i]` is the point with index `i`; `i` may be an array."""
        snapshot = self._snapshot
        return Lookup(snapshot, snapshot.points)

    @property
    def values(self) -> Lookup | None:
        """`tree.values[i]` is the value with index `i`. `None` if the tree has no values."""
        snapshot = self._snapshot
        return None if snapshot.no_values is None else Lookup(snapshot, snapshot.values)

    @property
    def metric(self) -> Any:
        """The distance, as `tree.metric(a, b)`. It can be assigned; the period stays."""
        metric = self._snapshot.plan.metric
        return metric.function if type(metric) is metrics.Function else metric

    @metric.setter
    def metric(self, metric: MetricLike) -> None:
        with self._changing:
            resolved = metrics.resolve(metric, self.period, self.dimensions, self.columns)
            self._snapshot = updates.with_metric(self._snapshot, resolved, self._threads())

    # Nearest neighbours

    def query(
        self,
        x: ArrayLike,
        k: int = 1,
        *,
        max_distance: ArrayLike = math.inf,
        eps: float = 0,
        allowed: ArrayLike | None = None,
        workers: int | None = None,
    ) -> Neighbors:
        """The `k` nearest points to each of `x`.

        Parameters
        ----------
        x : array-like of shape (d,) or (..., d)
        k : int
        max_distance : float, or one for each query
            Only points at most this far away count.
        eps : float
            Above 0, the i-th neighbour may be up to `1 + eps` times as far as the true one.
        allowed : boolean array of shape (next_index,), optional
            Only points whose index is marked count.
        workers : int, optional
            Threads, if not the tree's own setting.

        Returns
        -------
        Neighbors
            Distances and indices, shaped `(..., k)`; `inf` and `MISSING` where there is none.
        """
        snapshot, array = self._snapshot, self._batch(x)
        request = self._request(snapshot, array.shape[:-1], k, max_distance, eps, allowed, workers)
        return knn.nearest(snapshot, array, request)

    def nearest(
        self,
        x: ArrayLike,
        *,
        max_distance: ArrayLike = math.inf,
        eps: float = 0,
        allowed: ArrayLike | None = None,
        workers: int | None = None,
    ) -> Neighbors:
        """The one nearest point to each of `x`: as `query`, but shaped `(...)`."""
        found = self.query(x, max_distance=max_distance, eps=eps, allowed=allowed, workers=workers)
        return Neighbors(found.distances[..., 0][()], found.indices[..., 0][()])

    def query_self(
        self,
        k: int = 1,
        *,
        max_distance: ArrayLike = math.inf,
        eps: float = 0,
        allowed: ArrayLike | None = None,
        workers: int | None = None,
    ) -> Neighbors:
        """For each of `tree.indices`, its `k` nearest other points. See `query` for the rest."""
        snapshot = self._snapshot
        request = self._request(snapshot, (snapshot.size,), k, max_distance, eps, allowed, workers)
        return knn.nearest_others(snapshot, request)

    # Everything within reach

    def query_radius(
        self,
        x: ArrayLike,
        r: ArrayLike,
        *,
        sort: bool = False,
        distances: bool = True,
        workers: int | None = None,
    ) -> Matches:
        """The points at most `r` from each of `x`; `r` is one number or one for each query.

        With `sort`, each query's matches come by (distance, index). `distances=False` leaves
        those out, which is quicker, and then `sort` is by index. A result that cannot fit in
        memory raises `MemoryError`.
        """
        rows, shape = self._queries(x)
        radii, workers = inputs.radii(r, "r", shape), self._threads(workers)
        return radius.matches(self._snapshot, rows, radii, sort, bool(distances), workers)

    def iter_radius(
        self,
        x: ArrayLike,
        r: ArrayLike,
        *,
        max_matches: int = 2**22,
        sort: bool = False,
        workers: int | None = None,
    ) -> Iterator[tuple[slice, Matches]]:
        """`query_radius` in pieces: yields a slice of the queries and their matches.

        A piece has at most `max_matches`, unless a single query has more.
        """
        rows, shape = self._queries(x)
        radii = inputs.radii(r, "r", shape)
        most = inputs.positive_integer(max_matches, "max_matches")
        return radius.pieces(self._snapshot, rows, radii, sort, most, self._threads(workers))

    def count_radius(self, x: ArrayLike, r: ArrayLike, *, workers: int | None = None) -> Array:
        """How many points are at most `r` from each of `x`, shaped `(...)`."""
        rows, shape = self._queries(x)
        radii = inputs.radii(r, "r", shape)
        return radius.count(self._snapshot, rows, radii, self._threads(workers)).reshape(shape)[()]

    def query_box(self, low: ArrayLike, high: ArrayLike, *, workers: int | None = None) -> Matches:
        """The points with `low <= p <= high`, for one box or a batch; bounds may be infinite.

        On a longitude or a periodic axis, `low > high` wraps round.
        """
        low, high = self._batch(low, "low"), self._batch(high, "high")
        return boxes.search(self._snapshot, low, high, self._threads(workers))

    def pairs(
        self,
        r: float,
        other: "KDTree | None" = None,
        *,
        distances: bool = True,
        workers: int | None = None,
    ) -> Pairs:
        """The pairs at most `r` apart: each once with `i < j`, or with `j` from `other`."""
        (ours, theirs), radii = self._sides(other), inputs.radii(r, "r", ())
        return pairs.find(ours, theirs, radii, bool(distances), self._threads(workers))

    def count_pairs(
        self,
        radii: ArrayLike,
        other: "KDTree | None" = None,
        *,
        weights: Any = None,
        cumulative: bool = True,
        workers: int | None = None,
    ) -> Array:
        """How many of `pairs` lie within each radius, shaped like `radii`.

        `weights` has a number for each of `tree.indices`, and is a pair of such arrays if there
        is an `other` tree. A pair of points then counts as the product of their weights.
        Unless `cumulative`, a pair counts only for the least radius that it is within.
        """
        ours, theirs = self._sides(other)
        shape = inputs.reals(radii, "radii").shape
        if weights is not None:
            if theirs is None:
                weights = (weights, weights)
            elif not isinstance(weights, tuple | list) or len(weights) != 2:
                raise TypeError("weights must be a pair of arrays, one for each tree")
            weights = (
                inputs.weights(weights[0], ours.size),
                inputs.weights(weights[1], (theirs or ours).size),
            )
        flat = inputs.radii(radii, "radii", shape)
        order = np.argsort(flat, kind="stable")
        bins = pairs.count(ours, theirs, flat[order], weights, self._threads(workers))
        bins[order] = bins.cumsum() if cumulative else bins.copy()
        return bins.reshape(shape)[()]

    # Learning

    def classify(
        self,
        x: ArrayLike,
        k: int = 5,
        *,
        weights: str = "uniform",
        max_distance: ArrayLike = math.inf,
        fill: Any = NO_FILL,
        workers: int | None = None,
    ) -> Any:
        """The vote of the `k` nearest points' values, shaped `(...)`.

        Parameters
        ----------
        weights : {"uniform", "distance"}
            With "distance" a vote counts 1 / distance, and neighbours at distance 0 share all
            the weight. Among tied classes, the one with the nearest member wins.
        fill : optional
            The answer for a query with no neighbour within `max_distance`; else that is an error.
        """
        return self._predict(learning.classify, x, k, weights, max_distance, fill, workers)

    def regress(
        self,
        x: ArrayLike,
        k: int = 5,
        *,
        weights: str = "uniform",
        max_distance: ArrayLike = math.inf,
        fill: Any = NO_FILL,
        workers: int | None = None,
    ) -> Any:
        """The mean of the `k` nearest points' values, which may be rows. See `classify`."""
        return self._predict(learning.regress, x, k, weights, max_distance, fill, workers)

    def score_k(self, k_max: int, *, weights: str = "uniform", workers: int | None = None) -> Array:
        """The leave-one-out accuracy of `classify` for k = 1 to `k_max`, from one search."""
        _, own, votes = self._leave_one_out(k_max, weights, workers)
        scores = np.count_nonzero(votes == own[:, None], axis=0) / len(own)
        return np.pad(scores, (0, k_max - len(scores)), mode="edge")

    def confusion(
        self, k: int = 5, *, weights: str = "uniform", workers: int | None = None
    ) -> tuple[Array, Array]:
        """The classes, and the leave-one-out counts of `classify` as `[true, predicted]`."""
        classes, own, votes = self._leave_one_out(k, weights, workers)
        return classes.copy(), learning.confusion(own, votes[:, -1], len(classes))

    # Looking inside. On a changed tree, nodes show a fresh build of the stored points.

    @property
    def root(self) -> Node | None:
        """The root node, or `None` if the tree is empty. Print it to see the tree."""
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
        """Every node, in "pre", "in", "post" or "level" order."""
        order, root = inputs.choice(order, "order", nodes.ORDERS), self.root
        return root.walk(order) if root else iter(())

    def explain(self, x: ArrayLike, k: int = 1) -> Explanation:
        """The textbook search for one point, step by step. Print the result to read it."""
        snapshot, point = self._snapshot, self._batch(x)
        root = nodes.root(snapshot, self._threads())
        return explain(root, snapshot.plan.metric, point, inputs.positive_integer(k, "k"))

    # Changing and keeping

    def insert(self, points: ArrayLike, values: Any = None) -> Array:
        """Add one point `(d,)` with its value, or a batch with theirs. Returns their indices."""
        rows, shape = self._queries(points, "points")
        if values is not None and not shape:
            values = payloads.of_one_point(values, self._snapshot.no_values)
        elif values is not None and len(shape) > 1:
            raise ValueError(
                f"points that come with values must be (d,) or (n, d), not {np.shape(points)}"
            )
        with self._changing:
            start = self.next_index
            self._snapshot = updates.insert(self._snapshot, rows, values, self._threads())
        return np.arange(start, start + len(rows))

    def remove(self, indices: ArrayLike) -> None:
        """Remove points, all or none. An index that is not stored is a `KeyError`."""
        distinct = inputs.distinct(inputs.indices(indices, "indices").ravel())
        with self._changing:
            self._snapshot = updates.remove(self._snapshot, distinct, self._threads())

    def update(self, indices: ArrayLike, points: ArrayLike) -> None:
        """Move points, which keep their indices and values."""
        chosen = inputs.indices(indices, "indices").ravel()
        rows, _ = self._queries(points, "points")
        if len(chosen) != len(rows):
            raise ValueError(f"points has {len(rows)} rows for {len(chosen)} indices")
        with self._changing:
            self._snapshot = updates.move(self._snapshot, chosen, rows, self._threads())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `nearwood.load`, whole or not at all.

        Values may be numbers or text. For other objects, or a function as metric, use `pickle`.
        """
        storage.save(path, self._snapshot, self.metadata, self._threads())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_locks"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _locks={}, metadata=dict(state["metadata"]))

    # Shared steps

    @property
    def _changing(self) -> "threading.RLock":
        """One for each process: a forked child must not inherit a lock that is held."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _threads(self, workers: int | None = None) -> int:
        return threads.count(self._workers if workers is None else inputs.workers(workers))

    def _batch(self, x: Any, name: str = "x") -> Array:
        plan = self._snapshot.plan
        array = inputs.batch(x, name, plan.dimensions, plan.columns)
        if plan.metric.bends:
            names = tuple(x.index) if array.ndim == 1 and hasattr(x, "iloc") else None
            plan.metric.check_axes(plan.dimensions, names or inputs.columns_of(x))
        return array

    def _queries(self, x: ArrayLike, name: str = "x") -> tuple[Array, tuple[int, ...]]:
        """Points as `(m, d)`, and the shape of their batch."""
        array = self._batch(x, name)
        return array.reshape(-1, array.shape[-1]), array.shape[:-1]

    def _request(
        self,
        snapshot: Snapshot,
        shape: tuple[int, ...],
        k: int,
        max_distance: ArrayLike,
        eps: float,
        allowed: ArrayLike | None,
        workers: int | None,
    ) -> knn.Request:
        is_unlimited = max_distance is math.inf
        return knn.Request(
            inputs.positive_integer(k, "k"),
            _UNLIMITED if is_unlimited else inputs.radii(max_distance, "max_distance", shape),
            0.0 if type(eps) is int and eps == 0 else inputs.eps(eps),
            EVERYONE if allowed is None else inputs.allowed(allowed, snapshot.next_index),
            self._threads(workers),
        )

    def _sides(self, other: "KDTree | None") -> tuple[Snapshot, Snapshot | None]:
        ours = self._snapshot
        if other is None:
            return ours, None
        if not isinstance(other, KDTree):
            raise TypeError(f"other must be a nearwood.KDTree, not {type(other).__name__}")
        theirs = other._snapshot
        pairs.check_comparable(ours, theirs)
        return ours, theirs

    def _predict(
        self,
        predict: Callable[..., Array],
        x: ArrayLike,
        k: int,
        weights: str,
        max_distance: ArrayLike,
        fill: Any,
        workers: int | None,
    ) -> Any:
        snapshot = self._snapshot
        learning.check(snapshot, weights, as_labels=predict is learning.classify)
        rows, shape = self._queries(x)
        k = min(inputs.positive_integer(k, "k"), max(snapshot.size, 1))
        request = self._request(snapshot, shape, k, max_distance, 0, None, workers)
        answers = learning.predict(snapshot, rows, request, predict, weights, fill)
        return answers.reshape((*shape, *answers.shape[1:]))[()]

    def _leave_one_out(
        self, k: int, weights: str, workers: int | None
    ) -> tuple[Array, Array, Array]:
        snapshot = self._snapshot
        learning.check(snapshot, weights, as_labels=True)
        if snapshot.size < 2:
            raise ValueError(
                f"leaving one point out needs two or more, and the tree has {snapshot.size}"
            )
        votes = snapshot.size * min(inputs.positive_integer(k, "k"), snapshot.size)
        memory.require(48 * votes + 8 * int(k), f"the votes up to k={k:,}", "lower k")
        request = self._request(snapshot, (), min(k, snapshot.size - 1), math.inf, 0, None, workers)
        neighbors = knn.nearest_others(snapshot, request)
        return learning.leave_one_out(snapshot, neighbors, weights, request.workers)


def load(path: str | os.PathLike[str], *, mmap: bool = False, workers: int | None = None) -> KDTree:
    """Open a tree that `KDTree.save` wrote. A damaged, foreign or newer file is a `ValueError`.

    With `mmap`, all the processes that load a file share one copy of it in memory, and nothing
    may write into the file meanwhile; saving over it is safe. `workers` is as for `KDTree`.
    """
    workers = inputs.workers(workers)
    snapshot, metadata = storage.load(path, mmap, threads.count(workers))
    tree = KDTree.__new__(KDTree)
    tree.__setstate__({"_snapshot": snapshot, "_workers": workers, "metadata": metadata})
    return tree
