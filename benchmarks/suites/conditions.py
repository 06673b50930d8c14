"""What a condition or a matching costs. No peer has them, so each is beside the plain search."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from nearwood import Before, Different, KDTree, Same

from ..data import Array
from ..harness import Case, Options, Race, seconds

Layout = Callable[[Array, np.random.Generator], Any]


def _regions(points: Array, count: int, rng: np.random.Generator) -> Array:
    return KDTree(rng.random((count, points.shape[1]))).nearest(points).indices


def _drift(points: Array, rng: np.random.Generator) -> Array:
    return points.sum(axis=1) + 0.01 * rng.random(len(points))


def _nothing(points: Array, rng: np.random.Generator) -> Any:
    times = rng.random(len(points))
    return [Before(times), Before(-times)]


_LAYOUTS: dict[str, Layout] = {
    "Same, 2 groups": lambda p, rng: Same(rng.integers(2, size=len(p))),
    "Same, 5,000 groups": lambda p, rng: Same(rng.integers(5000, size=len(p))),
    "Same, 5,000 words": lambda p, rng: Same(rng.integers(5000, size=len(p)).astype(str)),
    "Same, 50 regions": lambda p, rng: Same(_regions(p, 50, rng)),
    "Different, 2 groups": lambda p, rng: Different(rng.integers(2, size=len(p))),
    "Different, a rare group": lambda p, rng: Different(rng.random(len(p)) < 1e-3),
    "Different, 2 halves": lambda p, _: Different(p[:, 0] < 0.5),
    "Different, 2 oblique halves": lambda p, _: Different(p.mean(axis=1) < 0.5),
    "Different, 8 regions": lambda p, rng: Different(_regions(p, 8, rng)),
    "Different, 50 regions": lambda p, rng: Different(_regions(p, 50, rng)),
    "Before, random times": lambda p, rng: Before(rng.random(len(p))),
    "Before, drifting times": lambda p, rng: Before(_drift(p, rng)),
    "Same and Before": lambda p, rng: [Same(rng.integers(99, size=len(p))), Before(_drift(p, rng))],
    "nothing qualifies": _nothing,
}
# From a cloud like that of the points, to the queries:
_CONTESTS: dict[str, Callable[[Array], Array]] = {
    "alike": lambda x: x,
    "shifted 0.5": lambda x: x + 0.5,
    "shifted 1": lambda x: x + 1,
    "identical queries": lambda x: 0 * x,
    "a tight cluster": lambda x: x / 1000,
    "a loose cluster": lambda x: x / 10,
    "half in a cluster": lambda x: np.vstack([x[::2], x[1::2] / 1000]),
}


def cases(options: Options) -> Iterator[Case]:
    for name, layout in _LAYOUTS.items():
        for d in (3,) if options.quick else (2, 3):
            race = partial(_conditioned, layout, 400_000, d, options.workers)
            yield Case("build + query_self(3)", f"{name}, {d}-D 400k", race)
    for name, layout in {} if options.quick else {"no condition": None, **_LAYOUTS}.items():
        yield Case("ten times the points", name, partial(_tenfold, layout, options.workers))
    for name, move in _CONTESTS.items():
        race = partial(_match, move, 5000, 50_000, options.workers)
        yield Case("match", f"{name}, 5k to 50k in 5-D", race)
    for name, sizes in {"20k to 20k": (20_000, 20_000), "50k to 5k": (50_000, 5000)}.items():
        race = partial(_match, _CONTESTS["alike"], *sizes, options.workers)
        yield Case("match", f"alike, {name} in 5-D", race)
    for name in ("alike", "shifted 0.5", "shifted 1"):
        race = partial(_match_beside_query, _CONTESTS[name], options.workers)
        yield Case("match, beside a query as deep", f"{name}, 5k to 50k in 5-D", race)


def _job(layout: Layout | None, count: int, dimensions: int, workers: int) -> Callable[[], Any]:
    rng = np.random.default_rng(0)
    points = rng.random((count, dimensions))
    where = layout(points, rng) if layout else None
    return lambda: KDTree(points, workers=workers).query_self(3, where=where).distances


def _no_nearer(ours: Array, name: str, plain: Array) -> None:
    assert (ours >= plain).all(), name


def _conditioned(layout: Layout, *size: int) -> Race:
    return Race(_job(layout, *size), {"no condition": _job(None, *size)}, _no_nearer)


def _tenfold(layout: Layout | None, workers: int) -> str:
    small, large = (_job(layout, count, 3, workers) for count in (40_000, 400_000))
    small(), large()
    before, after = (min(seconds(job) for _ in range(3)) for job in (small, large))
    return f"{after / before:.1f} times the time, from 40k points in 3-D"


def _contest(count: int, size: int, workers: int) -> tuple[KDTree, Array]:
    rng = np.random.default_rng(0)
    return KDTree(rng.normal(size=(size, 5)), workers=workers), rng.normal(size=(count, 5))


def _match(move: Callable[[Array], Array], count: int, size: int, workers: int) -> Race:
    tree, cloud = _contest(count, size, workers)
    x = move(cloud)
    peers = {"nearest": lambda: tree.nearest(x).distances}
    return Race(lambda: tree.match(x).distances, peers, _no_nearer, rounds=7)


def _match_beside_query(move: Callable[[Array], Array], workers: int) -> Race:
    """The peer is told how many neighbours each query must pass to reach its partner."""
    tree, cloud = _contest(5000, 50_000, workers)
    x = move(cloud)
    depths = tree.count_radius(x, tree.match(x).distances)
    peers = {"query": lambda: _down_to(tree, x, depths)}
    return Race(lambda: tree.match(x).distances, peers, _no_nearer, rounds=7)


def _down_to(tree: KDTree, x: Array, depths: Array) -> Array:
    """One batch for each power of two, which is rounded down. Returns the last distances."""
    ks, distances = 2 ** np.log2(depths).astype(np.int64), np.empty(len(x))
    for k in np.unique(ks).tolist():
        distances[ks == k] = tree.query(x[ks == k], k).distances.reshape(-1, k)[:, -1]
    return distances
