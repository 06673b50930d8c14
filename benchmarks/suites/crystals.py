"""Neighbour lists with shifts, distances and vectors, for atoms as dense as copper's, in Å."""

import functools
from collections.abc import Iterator

import numpy as np

import nearwood

from .. import data
from ..data import Array
from ..harness import Case, Options, Race

_TILT = np.array([[1, 0, 0], [0.3, 1, 0], [0.2, 0.1, 1]])
_ATOMS_PER_VOLUME = 0.085


def cases(options: Options) -> Iterator[Case]:
    for count in (64, 1000, 100_000) if options.quick else (64, 1000, 100_000, 1_000_000):
        for r, full in [(5.0, False), (3.5, False), (5.0, True)]:
            name = f"{data.short(count)} atoms, r={r:g}, {'full' if full else 'half'}"
            race = functools.partial(_race, count, r, full, options.workers)
            yield Case("neighbor_list", name, race)


def _race(count: int, r: float, full: bool, workers: int) -> Race:
    import vesin

    cell = _TILT * (count / _ATOMS_PER_VOLUME) ** (1 / 3)
    points = np.random.default_rng(count).random((count, 3)) @ cell
    peer = vesin.NeighborList(cutoff=r, full_list=full, n_threads=workers)

    def check(ours: nearwood.NeighborList, _: str, theirs: list[Array]) -> None:
        np.testing.assert_allclose(np.sort(ours.distances), np.sort(theirs[2]))

    return Race(
        lambda: nearwood.neighbor_list(points, r, cell, full=full, vectors=True, workers=workers),
        {"vesin": lambda: peer.compute(points, cell, True, "ijdSD")},
        check,
    )
