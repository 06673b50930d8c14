"""Radius search, counts and pairs; periodic boxes and the globe."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import BallTree
from sklearn.neighbors import KDTree as LearnTree

import nearwood
from nearwood.metrics import EARTH_RADIUS

from .. import data
from ..data import Array, Source
from ..harness import Case, Options, Race
from ..peers import PEERS

_MATCHES_PER_CASE = 3_000_000


def cases(options: Options) -> Iterator[Case]:
    real, workers = data.real_sets(options.data), options.workers
    uniform: Source = partial(data.synthetic, "uniform", 200_000, 3, 50_000)
    sources = {"uniform 3-D 200k": uniform}
    if not options.quick:
        sources["clustered 2-D 200k"] = partial(data.synthetic, "clustered", 200_000, 2, 50_000)
        sources["gaussian 3-D 2M"] = partial(data.synthetic, "gaussian", 2_000_000, 3, 500_000)
        sources |= {
            name: partial(data.real, real[name], 50_000)
            for name in real
            if "lidar_ign" in name or "geo" in name
        }
    globe = (
        partial(data.real, real["geo_cities"], 20_000) if "geo_cities" in real else _random_places
    )
    for matches in (30,) if options.quick else (1, 30, 1000):
        for name, source in sources.items():
            for job in (query_radius, count_radius, pairs, count_pairs):
                yield Case(
                    job.__name__, f"{name}, {matches} each", partial(job, source, matches, workers)
                )
        yield Case(
            "periodic",
            f"radius, {matches} each",
            partial(_periodic_radius, uniform, matches, workers),
        )
        yield Case(
            "geographic", f"radius, {matches} each", partial(_globe_radius, globe, matches, workers)
        )
    for k in (1, 10):
        yield Case("periodic", f"k={k}", partial(_periodic_nearest, uniform, k, workers))
        yield Case("geographic", f"k={k}", partial(_globe_nearest, globe, k, workers))


def radius_for(tree: nearwood.KDTree, x: Array, matches: int) -> float:
    """A radius with about that many matches a query, on average, and on no grid of the data."""
    sample = x[:: 1 + len(x) // 2000]
    low, high = 0.0, float(tree.query(sample, matches).distances.max())
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if tree.count_radius(sample, middle).mean() < matches else (low, middle)
        )
    return high * 1.000123


def _prepare(
    source: Source, matches: int, workers: int, **options: Any
) -> tuple[Array, Array, nearwood.KDTree, float]:
    points, x = source()
    tree, x = (
        nearwood.KDTree(points, workers=workers, **options),
        x[:: 1 + len(x) * matches // _MATCHES_PER_CASE],
    )
    return points, np.ascontiguousarray(x), tree, radius_for(tree, x, matches)


def _same_counts(ours: Any, name: str, theirs: Any) -> None:
    counts = ours.counts if isinstance(ours, nearwood.Matches) else ours
    is_counted = (
        isinstance(theirs, np.ndarray | np.integer | int) and np.asarray(theirs).dtype != object
    )
    np.testing.assert_array_equal(counts, theirs if is_counted else list(map(len, theirs)), name)


def query_radius(source: Source, matches: int, workers: int) -> Race:
    points, x, ours, r = _prepare(source, matches, workers)
    calls: dict[str, Callable[[Any], Any]] = {
        "SciPy": lambda tree: tree.query_ball_point(x, r, workers=workers, return_sorted=False),
        "napf": lambda tree: tree.radius_search(x, r * r, False, workers)[0],
        "flannrust": lambda tree: tree.query_radius(x, r * r, sorted=False, workers=workers)[0],
        "pico_tree": lambda tree: tree.search_radius(x, r * r),
    }
    peers = {
        name: partial(call, PEERS[name].build(points, workers))
        for name, call in calls.items()
        if name in PEERS
    }
    peers["scikit-learn"] = partial(LearnTree(points).query_radius, x, r)
    return Race(partial(ours.query_radius, x, r), peers, _same_counts)


def count_radius(source: Source, matches: int, workers: int) -> Race:
    points, x, ours, r = _prepare(source, matches, workers)
    peers = {
        "SciPy": partial(
            cKDTree(points).query_ball_point, x, r, workers=workers, return_length=True
        ),
        "scikit-learn": partial(LearnTree(points).query_radius, x, r, count_only=True),
    }
    return Race(partial(ours.count_radius, x, r), peers, _same_counts)


def _prepare_pairs(
    source: Source, matches: int, workers: int
) -> tuple[nearwood.KDTree, cKDTree, float]:
    points = source()[0]
    points = points[:: 1 + len(points) * matches // (5 * _MATCHES_PER_CASE)]
    ours = nearwood.KDTree(points, workers=workers)
    return ours, cKDTree(points), radius_for(ours, points, matches + 1)


def pairs(source: Source, matches: int, workers: int) -> Race:
    ours, theirs, r = _prepare_pairs(source, matches, workers)

    def check(found: nearwood.Pairs, _: str, expected: Array) -> None:
        np.testing.assert_array_equal(*(np.sort(i << 32 | j) for i, j in (found[:2], expected.T)))

    return Race(
        partial(ours.pairs, r),
        {"SciPy": partial(theirs.query_pairs, r, output_type="ndarray")},
        check,
    )


def count_pairs(source: Source, matches: int, workers: int) -> Race:
    ours, theirs, r = _prepare_pairs(source, matches, workers)
    radii = np.linspace(0.1 * r, r, 10)
    peers = {"SciPy": lambda: (theirs.count_neighbors(theirs, radii) - theirs.n) // 2}
    return Race(partial(ours.count_pairs, radii), peers, _same_counts)


def _periodic_radius(source: Source, matches: int, workers: int) -> Race:
    points, x, ours, r = _prepare(source, matches, workers, period=1)
    theirs = partial(
        cKDTree(points, boxsize=1).query_ball_point, x, r, workers=workers, return_sorted=False
    )
    return Race(partial(ours.query_radius, x, r), {"SciPy": theirs}, _same_counts)


def _same_distances(ours: nearwood.Neighbors, name: str, theirs: Array) -> None:
    np.testing.assert_allclose(ours.distances.ravel(), theirs.ravel(), rtol=1e-6, err_msg=name)


def _periodic_nearest(source: Source, k: int, workers: int) -> Race:
    points, x = source()
    ours, theirs = nearwood.KDTree(points, period=1, workers=workers), cKDTree(points, boxsize=1)
    return Race(
        partial(ours.query, x, k),
        {"SciPy": lambda: theirs.query(x, k, workers=workers)[0]},
        _same_distances,
    )


def _random_places() -> tuple[Array, Array]:
    points, x = (
        rows * [170, 360] - [85, 180] for rows in data.synthetic("uniform", 80_000, 2, 20_000)
    )
    return points, x


def _globe_radius(source: Source, matches: int, workers: int) -> Race:
    points, x, ours, r = _prepare(source, matches, workers, metric="geographic")
    ball = BallTree(np.radians(points), metric="haversine")
    peers = {
        "BallTree": lambda: ball.query_radius(
            np.radians(x), r / EARTH_RADIUS, return_distance=True
        )[0]
    }
    return Race(partial(ours.query_radius, x, r), peers, _same_counts)


def _globe_nearest(source: Source, k: int, workers: int) -> Race:
    points, x = source()
    ours = nearwood.KDTree(points, metric="geographic", workers=workers)
    ball = BallTree(np.radians(points), metric="haversine")
    peers = {"BallTree": lambda: ball.query(np.radians(x), k)[0] * EARTH_RADIUS}
    return Race(partial(ours.query, x, k), peers, _same_distances)
