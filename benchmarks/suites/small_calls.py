"""A few queries a call, each call with new ones, as planners and services ask them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

import nearwood
from nearwood import spatial

from .. import data
from ..data import Array
from ..harness import Case, Options, Race
from ..peers import PEERS

_QUERIES = 10_000
_MOST_CALLS = 1000


def cases(options: Options) -> Iterator[Case]:
    for n in (2000, 500_000):
        for size in (1, 10, 100, 1000):
            for k in (1, 10):
                yield Case(
                    f"{size} a call", f"{data.short(n)}, k={k}", partial(_nearest, n, size, k)
                )
        for size in (1, 10):
            for job in ("query_radius", "count_radius", "query_ball_point"):
                yield Case(job, f"{data.short(n)}, {size} a call", partial(_ball, n, size, job))
            yield Case("query_box", f"{data.short(n)}, {size} a call", partial(_box, n, size))
    yield Case("build", "1k, other points each time", _builds)
    yield Case("nearest, then insert", "growing to 20k", _growth)
    yield Case("nearest, insert and remove", "a window of 10k", partial(_growth, 10_000))


def _calls(n: int, size: int) -> tuple[Array, list[Array]]:
    points, x = data.synthetic("uniform", n, 3, _QUERIES)
    return points, list(x.reshape(-1, size, 3)[:_MOST_CALLS])


def _each(ask: Callable[[Array], Any], batches: list[Array]) -> Any:
    for batch in batches:
        found = ask(batch)
    return found


def _nearest(n: int, size: int, k: int) -> Race:
    points, batches = _calls(n, size)
    ours, peers = nearwood.KDTree(points, workers=1), {}
    for name in PEERS.keys() - {"scikit-learn"}:
        ask, tree = PEERS[name].query, PEERS[name].build(points, 1)
        peers[name] = partial(_each, lambda x, ask=ask, tree=tree: ask(tree, x, k, 1), batches)

    def check(found: nearwood.Neighbors, name: str, theirs: Any) -> None:
        expected = PEERS[name].distances(theirs).ravel()
        np.testing.assert_allclose(found.distances.ravel(), expected, rtol=1e-12, err_msg=name)

    return Race(partial(_each, lambda x: ours.query(x, k), batches), peers, check, rounds=5)


def _ball(n: int, size: int, job: str) -> Race:
    (points, batches), r = _calls(n, size), (2 / n) ** (1 / 3)
    batches = [batch[0] for batch in batches] if size == 1 else batches
    kind = spatial.KDTree if job == "query_ball_point" else partial(nearwood.KDTree, workers=1)
    ours, theirs = getattr(kind(points), job), cKDTree(points)
    ball = partial(theirs.query_ball_point, r=r, return_length=job == "count_radius")

    def check(found: Any, name: str, _: Any) -> None:
        expected = theirs.query_ball_point(batches[-1], r, return_length=True)
        if job == "query_ball_point":
            found = len(found) if size == 1 else list(map(len, found))
        np.testing.assert_array_equal(getattr(found, "counts", found), expected, name)

    peers = {"SciPy": partial(_each, ball, batches)}
    return Race(partial(_each, lambda x: ours(x, r), batches), peers, check, rounds=5)


def _box(n: int, size: int) -> Race:
    """SciPy has no boxes, but its balls under the greatest gap are cubes."""
    (points, batches), r = _calls(n, size), (1 / n) ** (1 / 3)
    batches = [batch[0] for batch in batches] if size == 1 else batches
    ours, theirs = nearwood.KDTree(points, workers=1), cKDTree(points)
    boxes: Any = [(batch - r, batch + r) for batch in batches]

    def check(found: nearwood.Matches, name: str, _: Any) -> None:
        expected = theirs.query_ball_point(batches[-1], r, np.inf, return_length=True)
        np.testing.assert_array_equal(found.counts, expected, name)

    peers = {"SciPy": partial(_each, lambda x: theirs.query_ball_point(x, r, np.inf), batches)}
    return Race(partial(_each, lambda box: ours.query_box(*box), boxes), peers, check, rounds=5)


def _builds() -> Race:
    """With one array again and again, the CPU would learn a peer's every branch."""
    clouds = list(np.random.default_rng(0).random((200, 1000, 3)))
    builds = {name: partial(lambda build, x: build(x, 1), p.build) for name, p in PEERS.items()}

    def check(ours: nearwood.KDTree, name: str, theirs: Any) -> None:
        expected = PEERS[name].distances(PEERS[name].query(theirs, clouds[0], 1, 1)).ravel()
        np.testing.assert_allclose(ours.nearest(clouds[0]).distances, expected, err_msg=name)

    peers = {name: partial(_each, build, clouds) for name, build in builds.items()}
    return Race(partial(_each, partial(nearwood.KDTree, workers=1), clouds), peers, check)


def _growth(window: int = 0) -> Race:
    """As a planner grows its tree of states. With a `window`, each step drops the oldest."""
    import flannrust

    points = data.synthetic("uniform", 20_000, 3, 1)[0]
    first, others = points[: window or 1], list(points[window or 1 :, None])

    def ours() -> float:
        tree = nearwood.KDTree(first)
        for oldest, x in enumerate(others):
            found = tree.nearest(x)
            tree.insert(x)
            if window:
                tree.remove(oldest)
        return found.distances[0]

    def theirs() -> float:
        tree = flannrust.DynamicKDTree(3, dtype="float64")
        tree.add_points(first)
        for oldest, x in enumerate(others):
            found = tree.query(x, 1)
            tree.add_points(x)
            if window:
                tree.remove_point(oldest)
        return np.sqrt(found[0]).item()

    return Race(ours, {"flannrust": theirs}, lambda a, _, b: np.testing.assert_allclose(a, b))
