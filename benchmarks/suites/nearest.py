"""Building, k nearest neighbours and `query_self`, beside every peer."""

import functools
import importlib.util
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import nearwood

from .. import data
from ..data import Array, Source
from ..harness import Case, Options, Race
from ..peers import PEERS

# Shape, points, dimensions, queries, dtype.
_QUICK = [
    ("uniform", 1000, 3, 1000, "float64"),
    ("uniform", 100_000, 2, 50_000, "float64"),
    ("uniform", 1_000_000, 3, 100_000, "float64"),
    ("clustered", 200_000, 3, 50_000, "float32"),
    ("uniform", 100_000, 8, 2000, "float64"),
]
_MORE = [
    ("uniform", 10_000, 3, 10_000, "float64"),
    ("uniform", 1_000_000, 3, 100_000, "float32"),
    ("uniform", 10_000_000, 3, 100_000, "float64"),
    ("uniform", 500_000, 4, 50_000, "float64"),
    ("clustered", 200_000, 6, 10_000, "float32"),
    ("uniform", 50_000, 16, 500, "float32"),
    ("clustered", 1_000_000, 3, 100_000, "float64"),
    ("ordered", 1_000_000, 3, 100_000, "float64"),
    ("far", 100_000, 3, 1000, "float64"),
]
_MOST_FOR_SELF = 250_000


def sources(options: Options) -> Iterator[tuple[str, Source]]:
    for shape, n, d, m, dtype in _QUICK if options.quick else _QUICK + _MORE:
        name = f"{shape} {d}-D {data.short(n)}{' float32' * (dtype == 'float32')}"
        yield name, partial(data.synthetic, shape, n, d, m, dtype)
    for name, path in data.real_sets(options.data).items():
        yield name, partial(data.real, path, 50_000 if options.quick else 200_000)


def cases(options: Options) -> Iterator[Case]:
    for name, source in sources(options):
        yield Case("build", name, partial(build, source, options.workers))
        for k in (1, 10, 100):
            yield Case(f"k={k}", name, partial(query, source, k, options.workers))
        for k in () if options.quick else (1, 10, 100):
            yield Case(f"self k={k}", name, partial(_query_self, source, k, options.workers))


def build(source: Source, workers: int) -> Race:
    points, x = source()

    def check(ours: nearwood.KDTree, name: str, theirs: Any) -> None:
        _check(ours.query(x[:50]).distances, name, PEERS[name].query(theirs, x[:50], 1, workers))

    peers = {name: partial(peer.build, points, workers) for name, peer in PEERS.items()}
    if len(points) > 2_000_000:  # the two that find medians are far behind, and take minutes here
        del peers["SciPy"], peers["scikit-learn"]
    return Race(partial(nearwood.KDTree, points, workers=workers), peers, check)


@functools.lru_cache(maxsize=1)
def _trees(source: Source, workers: int) -> tuple[nearwood.KDTree, dict[str, Any]]:
    race = build(source, workers)
    return race.ours(), {name: call() for name, call in race.peers.items()}


def query(source: Source, k: int, workers: int) -> Race:
    (ours, theirs), x = _trees(source, workers), source()[1]
    x = x[: max(1_000_000 // k, 1)]
    peers = {name: partial(PEERS[name].query, tree, x, k, workers) for name, tree in theirs.items()}
    return Race(lambda: ours.query(x, k).distances, peers, _check)


def _query_self(source: Source, k: int, workers: int) -> Race:
    """Trees are asked for one more neighbour, and are not charged for dropping it."""
    points, x = source()
    most = min(_MOST_FOR_SELF, 1_000_000 // k) if points.shape[1] <= 4 else 5000
    points = points[:most]
    ours, theirs = _trees(lambda: (points, x), workers)
    peers = {
        name: partial(PEERS[name].query, tree, points, k + 1, workers)
        for name, tree in theirs.items()
    }
    if importlib.util.find_spec(
        "quitefastmst"
    ):  # it has no tree to keep, so its build is timed too
        peers["quitefastmst"] = partial(
            importlib.import_module("quitefastmst").knn_euclid, points, k
        )

    def check(distances: Array, name: str, found: Any) -> None:
        if name in PEERS:
            _check(np.pad(distances, [(0, 0), (1, 0)]), name, found)
        else:
            np.testing.assert_allclose(distances, found[0], rtol=1e-5, err_msg=name)

    return Race(lambda: ours.query_self(k).distances, peers, check)


def _check(ours: Array, name: str, found: Any) -> None:
    theirs = PEERS[name].distances(found).reshape(ours.shape)
    np.testing.assert_allclose(
        ours, theirs, rtol=1e-5 if theirs.itemsize == 4 else 1e-12, err_msg=name
    )
