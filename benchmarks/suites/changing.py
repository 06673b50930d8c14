"""A tree that changes: a sliding window, and single inserts between single queries."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import nearwood

from .. import data
from ..data import Array
from ..harness import Case, Options, Race
from ..peers import PEERS

_STEP, _K = 10_000, 5


def cases(options: Options) -> Iterator[Case]:
    path = data.real_sets(options.data).get("lidar_autzen_south")
    window = 100_000 if options.quick else 500_000

    def stream() -> Array:
        return np.load(path)["points"] if path else data.synthetic("ordered", 1_200_000, 3, 1)[0]

    name = f"{path.stem if path else 'ordered 3-D'}, {data.short(window)} stored"
    yield Case(
        "sliding window", f"{name}, 25 steps", lambda: _slide(stream(), window, options.workers)
    )
    for asked in (_STEP, 10 * _STEP):
        yield Case(
            "changed beside fresh",
            f"{name}, {data.short(asked)} asked",
            lambda asked=asked: _replaced(stream(), window, asked, options.workers),
        )
    yield Case(
        "insert and query", "uniform 3-D 1M, 5,000 rounds", partial(_alternate, options.workers)
    )


def _steps(stream: Array, window: int, count: int) -> Iterator[tuple[int, Array, Array]]:
    """The oldest row, the new rows, and queries near points all over the window that follows."""
    for start in range(0, count * _STEP, _STEP):
        after = stream[start + _STEP : start + _STEP + window]
        yield start, after[-_STEP:], _near(after, _STEP)


def _near(points: Array, count: int) -> Array:
    """Queries among the points, moved by about their spacing."""
    chosen = points[:: len(points) // count]
    spacing = np.ptp(points, axis=0).max() / np.sqrt(len(points))
    return chosen + np.random.default_rng(0).normal(0, spacing, chosen.shape)


def _same(ours: Array, name: str, theirs: Array) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=1e-9, err_msg=name)


def _slide(stream: Array, window: int, workers: int) -> Race:
    """Every contender also builds the first window."""
    steps = list(_steps(stream, window, 25))

    def ours() -> Array:
        tree = nearwood.KDTree(stream[:window], workers=workers)
        for start, new, x in steps:
            tree.insert(new)
            tree.remove(np.arange(start, start + _STEP))
            found = tree.query(x, _K)
        return found.distances

    def dynamic() -> Array:
        import flannrust

        tree = flannrust.DynamicKDTree(3, dtype="float64")
        tree.add_points(stream[:window])
        for start, new, x in steps:
            tree.add_points(new)
            for index in range(start, start + _STEP):
                tree.remove_point(index)
            found = tree.query(x, _K, workers=workers)
        return np.sqrt(found[0])

    def rebuilding(peer: Any) -> Array:
        for start, _, x in steps:
            tree = peer.build(stream[start + _STEP : start + _STEP + window], workers)
            found = peer.query(tree, x, _K, workers)
        return peer.distances(found)

    quick_builders = [name for name in ("pykdtree", "flannrust", "pico_tree") if name in PEERS]
    peers = {f"rebuilding {name}": partial(rebuilding, PEERS[name]) for name in quick_builders}
    return Race(ours, {"flannrust dynamic": dynamic, **peers}, _same, rounds=2)


def _replaced(stream: Array, window: int, asked: int, workers: int) -> Race:
    """The first query after each of the last steps, so that no earlier query has tidied up."""
    tree, pairs = nearwood.KDTree(stream[:window], workers=workers), []
    count = window // _STEP + 6
    for start, new, _ in _steps(stream, window, count):
        tree.insert(new)
        tree.remove(np.arange(start, start + _STEP))
        if start >= window:
            stored = tree.points[tree.indices]
            x = _near(stored, asked)
            pairs.append((copy.copy(tree), nearwood.KDTree(stored, workers=workers), x))

    def changed() -> Array:
        trees = [copy.copy(tree) for tree, _, _ in pairs]
        for tree in trees:
            tree.remove([])  # a snapshot of its own
        return np.array(
            [tree.query(x, _K).distances[0] for tree, (_, _, x) in zip(trees, pairs, strict=True)]
        )

    return Race(
        changed,
        {
            "a fresh tree": lambda: np.array(
                [fresh.query(x, _K).distances[0] for _, fresh, x in pairs]
            )
        },
        _same,
    )


def _alternate(workers: int) -> Race:
    points, new = data.synthetic("uniform", 1_000_000, 3, 10_000)
    first, scipy = nearwood.KDTree(points, workers=workers), PEERS["SciPy"].build(points, workers)

    def ours() -> Array:
        tree, found = copy.copy(first), []
        for point, x in zip(new[::2], new[1::2], strict=True):
            tree.insert(point)
            found.append(tree.query(x).distances[0])
        return np.array(found)

    def check(with_inserts: Array, _: str, without: Array) -> None:
        assert (with_inserts <= without * (1 + 1e-12)).all() and np.isclose(
            with_inserts, without
        ).mean() > 0.9

    return Race(
        ours,
        {"SciPy's queries alone": lambda: np.array([scipy.query(x)[0] for x in new[1::2]])},
        check,
    )
