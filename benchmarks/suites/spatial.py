"""Each method of `nearwood.spatial.cKDTree` beside SciPy's, the Python containers included."""

import functools
import gc
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import scipy.spatial

from nearwood import spatial

from .. import data
from ..harness import Case, Options, Race

_MATCHES = (1, 30, 1000)
_LOOP = 200  # points that are asked one at a time


class Side(NamedTuple):
    """One library's trees, and what to ask them."""

    tree: Any
    asked: Any  # a tree of `x`
    x: data.Array
    r: float
    workers: int


def _each(method: Callable[..., Any], x: data.Array, *arguments: Any, **options: Any) -> list[Any]:
    return [method(point, *arguments, **options) for point in x[:_LOOP]]


def _matrix(output_type: str) -> Callable[[Side], Any]:
    return lambda s: s.asked.sparse_distance_matrix(s.tree, s.r, output_type=output_type)


def _histogram(bins: int, **options: Any) -> Callable[[Side], Any]:
    return lambda s: s.asked.count_neighbors(s.tree, np.linspace(0, s.r, bins + 1)[1:], **options)


def _weighted(s: Side) -> Any:
    weights = np.linspace(1, 2, s.asked.n), np.linspace(1, 2, s.tree.n)
    return s.asked.count_neighbors(s.tree, s.r, weights=weights)


_WITHIN: dict[str, Callable[[Side], Any]] = {
    "query_ball_point": lambda s: s.tree.query_ball_point(s.x, s.r, workers=s.workers),
    "query_ball_point, lengths": lambda s: s.tree.query_ball_point(
        s.x, s.r, workers=s.workers, return_length=True
    ),
    "query_ball_point, one at a time": lambda s: _each(s.tree.query_ball_point, s.x, s.r),
    "query_ball_tree": lambda s: s.asked.query_ball_tree(s.tree, s.r),
    "count_neighbors": lambda s: s.asked.count_neighbors(s.tree, s.r),
    "count_neighbors, weighted": _weighted,
    "count_neighbors, 20 bins": _histogram(20, cumulative=False),
    "sparse_distance_matrix, ndarray": _matrix("ndarray"),
    "sparse_distance_matrix, coo": _matrix("coo_matrix"),
    "sparse_distance_matrix, dict": _matrix("dict"),
    "sparse_distance_matrix, dok": _matrix("dok_matrix"),
    "query_pairs, ndarray": lambda s: s.tree.query_pairs(s.r, output_type="ndarray"),
    "query_pairs, set": lambda s: s.tree.query_pairs(s.r),
}
_NEAREST: dict[str, Callable[[int, Side], Any]] = {
    "query": lambda k, s: s.tree.query(s.x, k, workers=s.workers)[0],
    "query, one at a time": lambda k, s: np.array([d for d, _ in _each(s.tree.query, s.x, k)]),
}


def cases(options: Options) -> Iterator[Case]:
    for name, source in _sources(options).items():
        yield Case("build", name, functools.partial(_build, source))
        for matches in _MATCHES:
            nearest = {job: functools.partial(call, matches) for job, call in _NEAREST.items()}
            for job, call in (nearest | _WITHIN).items():
                prepare = functools.partial(_race, job, call, source, matches, options)
                yield Case(job, f"{name}, about {matches} a query", prepare)


def _sources(options: Options) -> dict[str, data.Source]:
    n = 20_000 if options.quick else 200_000
    shapes = [("uniform", 3)] if options.quick else [("uniform", 3), ("clustered", 2)]
    sources: dict[str, data.Source] = {
        f"{shape} {d}-D, {data.short(n)}": functools.partial(data.synthetic, shape, n, d, n)
        for shape, d in shapes
    }
    for name, path in data.real_sets(None if options.quick else options.data).items():
        if name.startswith(("lidar", "geo")):
            sources[name] = functools.partial(data.real, path)
    return sources


def _build(source: data.Source) -> Race:
    points, x = source()
    return Race(
        lambda: spatial.cKDTree(points),
        {"SciPy": lambda: scipy.spatial.cKDTree(points)},
        lambda ours, _, theirs: _check(ours.query(x[:_LOOP])[0], "", theirs.query(x[:_LOOP])[0]),
    )


def _race(
    job: str, call: Callable[[Side], Any], source: data.Source, matches: int, options: Options
) -> Race:
    points, x = source()
    total = 3_000_000 // (10 if job.endswith(("set", "dict", "dok")) else 1)
    most = max(total // (10 if options.quick else 1) // (matches + 10), 100)
    if job.startswith("query_pairs"):  # all its points are queries, so the tree must be small
        points = x = _spread(points, max(2 * most, 3 * matches // 2))
    else:
        x = _spread(x, most)
    r = _radius(points, x, matches + (points is x))
    ours, theirs = (
        Side(library.cKDTree(points), library.cKDTree(x), x, r, options.workers)
        for library in (spatial, scipy.spatial)
    )
    return Race(lambda: _settled(call, ours), {"SciPy": lambda: _settled(call, theirs)}, _check)


def _settled(call: Callable[[Side], Any], side: Side) -> Any:
    """nearwood puts off garbage collection while it converts; that work is timed too."""
    result = call(side)
    gc.collect(0)
    return result


def _spread(points: data.Array, most: int) -> data.Array:
    return points[:: -(-len(points) // most)].copy()


def _radius(points: data.Array, x: data.Array, matches: int) -> float:
    """One that gives about so many matches on average, and that no pair lies exactly on."""
    distances = spatial.cKDTree(points).query(_spread(x, 200), min(20 * matches, len(points)))[0]
    return float(np.quantile(distances, matches / distances.shape[1])) * (1 + 1e-7)


def _check(ours: Any, _: str, theirs: Any) -> None:
    ours, theirs = _comparable(ours), _comparable(theirs)
    if isinstance(ours, np.ndarray):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)
    else:
        assert ours == theirs


def _comparable(result: Any) -> Any:
    """The same content whatever the order in which a library found it."""
    if scipy.sparse.issparse(result):
        entries = result.tocoo()
        return _in_order(np.column_stack([entries.row, entries.col, entries.data]))
    if isinstance(result, dict):
        return _in_order(np.column_stack([list(result), list(result.values())]))
    if isinstance(result, set):
        return result
    if isinstance(result, list) or getattr(result, "dtype", None) == np.object_:
        return [sorted(row) for row in result]
    array = np.asarray(result)
    if array.dtype.names:
        return _in_order(np.column_stack([array[field] for field in "ijv"]))
    return _in_order(array) if array.ndim == 2 and array.dtype.kind == "i" else array


def _in_order(rows: data.Array) -> data.Array:
    return rows[np.lexsort((rows[:, 1], rows[:, 0]))]
