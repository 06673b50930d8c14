"""A few queries a call, each call with new ones, as planners and services ask them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

import nearwood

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
            for job in ("query_radius", "count_radius"):
                yield Case(job, f"{data.short(n)}, {size} a call", partial(_ball, n, size, job))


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
    ours, theirs = getattr(nearwood.KDTree(points, workers=1), job), cKDTree(points)
    ball = partial(theirs.query_ball_point, r=r, return_length=job == "count_radius")

    def check(found: Any, name: str, _: Any) -> None:
        expected = theirs.query_ball_point(batches[-1], r, return_length=True)
        np.testing.assert_array_equal(getattr(found, "counts", found), expected, name)

    peers = {"SciPy": partial(_each, ball, batches)}
    return Race(partial(_each, lambda x: ours(x, r), batches), peers, check, rounds=5)
