"""The pairs of atoms in a periodic cell.

A search logs the matches of the atoms and of their images. Then its tree is dropped, the result is
allocated at its exact size, and the pairs are written out from the logs.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._base import memory, threads
from .._base.arrays import read_only
from .._base.types import Array
from .._index import static
from .._index.segment import IDENTITY, Segment
from .._kernels import lattice
from .._kernels.collect.within import ENTRY, Within
from .._kernels.compiler.forms import compiling
from .._kernels.layout import BLOCK, LANES, Points, Tree
from .._kernels.search.conditions import ALL_POINTS, LATER_POINTS
from .._kernels.search.packet import Batch
from ..metrics import Minkowski
from . import cells
from .cells import ADVICE, Cell
from .eligibility import UNRESTRICTED
from .executor import IN_ORDER, walk
from .radius import copy_of_log

Log = tuple[Array, int]  # entries, and how many matches they hold

_METRIC = Minkowski(2).compiled
_FEW_ATOMS = 4096  # up to here, a sweep costs less than making a tree
_FEWEST_TO_SORT = 200
_MOST_BLOCKS = 2**21  # for a sweep to measure
_TURNS_PER_PIECE = 2048  # threads do not change the pieces, and so not the order of the pairs
_USUAL_ENTRIES = 2**15
_SURELY_FIT = 2**18  # pairs
_NO_ROWS = np.empty((0, 3))


class Request(NamedTuple):
    basis: Array
    repeats: int  # a bit for each periodic vector
    r: float
    is_full: bool
    with_vectors: bool
    workers: int

    def require_room(self, matches: int) -> None:
        pairs = matches * (1 + self.is_full)
        memory.require(pairs * (48 + 24 * self.with_vectors), f"{pairs:,} pairs or more", ADVICE)


def find(points: Array, request: Request) -> lattice.PairColumns:
    cell, wrapped = cells.wrap(points, request.basis, request.repeats, request.r)
    if len(points) <= _FEW_ATOMS and _most_entries(cell) <= _MOST_BLOCKS:
        sources, logs = _by_sweep(cell, wrapped)
    else:
        sources, logs = _in_tree(cell, wrapped, request)
    rows = wrapped.ids
    del wrapped
    return _written(cell, rows, sources, logs, request)


def _most_entries(cell: Cell) -> int:
    return (len(cell.points) + cell.image_count) * (len(cell.points) // BLOCK + 1)


def _by_sweep(cell: Cell, wrapped: Points) -> tuple[Array, list[Log]]:
    """Reorders `wrapped`, and returns the sources of the images and the logs."""
    count, axis, window = len(cell.points), 0, math.inf
    if count >= _FEWEST_TO_SORT:
        coords = wrapped.coords[:, :count]
        axis, window = int((coords.max(axis=1) - coords.min(axis=1)).argmax()), cell.reach
        wrapped.ids[:count] = order = coords[axis].argsort()
        coords[:] = coords.take(order, axis=1)
    (images, sources), log = cell.images(wrapped), np.empty(_most_entries(cell), ENTRY)
    length, matches = lattice.sweep(wrapped.coords, count, images, cell.reach, axis, window, log)
    return sources, [(log[:length], matches)]


def _in_tree(cell: Cell, wrapped: Points, request: Request) -> tuple[Array, list[Log]]:
    """Like `_by_sweep`."""
    count, found, checked = len(cell.points), 0, _SURELY_FIT
    tree = Segment.of(static.of_columns(wrapped, count, request.workers), IDENTITY, None).tree
    images, sources = cell.images(wrapped)
    counts = np.empty(max(count, len(images)), np.int64)

    def search(turns: tuple[int, int]) -> list[Log]:
        nonlocal found, checked
        logs = _logged(tree, batch, counts, *turns)
        found += sum(matches for _, matches in logs)
        if found > 2 * checked:  # so that the logs of a hopeless list do not fill the memory
            request.require_room(checked := found)
        return logs

    logs: list[Log] = []
    for queries, turns in ((_NO_ROWS, count), (images, len(images))):
        batch = Batch(read_only(queries), IN_ORDER, np.array([cell.reach]))
        pieces = list(itertools.pairwise([*range(0, turns, _TURNS_PER_PIECE), turns]))
        with compiling():  # a sweep could stand in, but would give the pairs in another order
            logs += itertools.chain(*threads.each(search, pieces, request.workers))
    return sources, logs


def _logged(tree: Tree, batch: Batch, counts: Array, turn: int, stop: int) -> list[Log]:
    """For a batch of images, or with no queries for the atoms themselves."""
    are_images = bool(len(batch.queries))
    condition = UNRESTRICTED[ALL_POINTS if are_images else LATER_POINTS]
    found, logged = np.empty(LANES, np.int64), np.zeros(1, np.int64)
    within, logs = Within(counts, found, np.empty(_USUAL_ENTRIES, ENTRY), logged), []
    while turn < stop:
        logged[0] = counts[turn:stop] = 0
        end = walk(tree, _METRIC, condition, lambda *_: within, batch, turn, stop)[0]  # noqa: B023
        if (length := logged.item()) < len(within.log):
            entries = copy_of_log(within.log[:length])
            if are_images:
                entries["turn"] += tree.size
            logs.append((entries, int(counts[turn:end].sum())))
            turn = end
        else:
            within = within._replace(log=np.empty(2 * length, ENTRY))
    return logs


def _written(
    cell: Cell, rows: Array, sources: Array, logs: list[Log], request: Request
) -> lattice.PairColumns:
    basis, _, r, is_full, with_vectors, workers = request
    firsts, size, dimensions = [], 0, cell.points.shape[1]
    for _, matches in logs:
        firsts.append(size)
        size += matches * (1 + is_full)
    if size > _SURELY_FIT:
        request.require_room(size // (1 + is_full))
    shifts = np.empty((size, dimensions), np.int64)
    is_stowed = len(logs) > 1 and dimensions * shifts.itemsize >= ENTRY.itemsize
    if is_stowed:
        _stow(logs, firsts, shifts)
    atoms, vectors = cell.atoms(rows), np.empty((size * with_vectors, dimensions))
    i, j = np.empty(size, np.int64), np.empty(size, np.int64)
    out = lattice.PairColumns(i, j, np.empty(size), shifts, vectors)

    def write(at: int) -> int:
        log = copy_of_log(logs[at][0]) if is_stowed else logs[at][0]
        return lattice.write_pairs(atoms, basis, r, sources, log, is_full, out, firsts[at])

    kept = 0  # a match that only the slack let in leaves a gap after the rows of its log
    for first, stop in zip(firsts, threads.each(write, range(len(logs)), workers), strict=True):
        for column in out if kept < first else ():
            column[kept : kept + stop - first] = column[first:stop]
        kept += stop - first
    return out if kept == size else lattice.PairColumns(*(column[:kept] for column in out))


def _stow(logs: list[Log], firsts: list[int], shifts: Array) -> None:
    """Move each log into the rows that its own pairs will fill, so that it takes no more memory.

    It fits, since every entry has a match.
    """
    for at, first in enumerate(firsts):
        entries, matches = logs[at]
        words = entries.view(np.int64)
        room = shifts[first:].reshape(-1)[: len(words)]
        room[:] = words
        logs[at] = room.view(ENTRY), matches
