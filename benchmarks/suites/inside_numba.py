"""One query at a time from inside a Numba loop, beside numba-kdtree."""

import importlib.util
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numba
import numpy as np

import nearwood

from .. import data
from ..harness import Case, Options, Race

_QUERIES = 20_000
# Each gives a number that both libraries must agree on: ours, and then theirs.
_JOBS = {
    "nearest": (
        lambda view, x, r: view.nearest(x)[0],
        lambda tree, x, r: tree.query(x, 1)[0][0, 0],
    ),
    "k=10": (
        lambda view, x, r: view.query(x, 10)[0][9],
        lambda tree, x, r: tree.query(x, 10)[0][0, 9],
    ),
    "query_radius": (
        lambda view, x, r: view.query_radius(x, r)[1].sum(),
        lambda tree, x, r: tree.query_radius(x, r)[0].sum(),
    ),
    "count_radius": (
        lambda view, x, r: view.count_radius(x, r),
        lambda tree, x, r: tree.query_radius(x, r, return_length=True)[0][0],
    ),
}


def cases(options: Options) -> Iterator[Case]:
    if importlib.util.find_spec("numba_kdtree"):
        for n, dimensions in ((2000, 3), (500_000, 3), (5_000_000, 3), (100_000, 2), (20_000, 6)):
            for job in _JOBS:
                yield Case(
                    job, f"{dimensions}-D {data.short(n)}", partial(_race, n, dimensions, job)
                )


def _race(n: int, dimensions: int, job: str) -> Race:
    import numba_kdtree

    points, x = data.synthetic("uniform", n, dimensions, _QUERIES)
    tree = nearwood.KDTree(points)
    r = float(np.median(tree.query(x[:100], 20).distances[:, -1]))
    ours, theirs = _loops(job)
    peers = {"numba-kdtree": partial(theirs, numba_kdtree.KDTree(points), x, r)}

    def check(total: float, name: str, their_total: float) -> None:
        np.testing.assert_allclose(total, their_total, rtol=1e-9, err_msg=name)

    return Race(partial(ours, tree.for_numba(), x, r), peers, check)


@cache
def _loops(job: str) -> list[Any]:
    return [_loop(numba.njit(ask)) for ask in _JOBS[job]]


def _loop(ask: Any) -> Any:
    @numba.njit
    def total(tree: Any, x: Any, r: float) -> float:
        result = 0.0
        for row in range(len(x)):
            result += ask(tree, x[row], r)
        return result

    return total
