"""The pairs of atoms in a periodic cell: a search logs the matches of the atoms' images, and they
are written out from those logs once the result has been allocated."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._base import memory, threads
from .._base.arrays import read_only
from .._base.types import Array
from .._index import static, updates
from .._kernels import lattice
from .._kernels.collect.within import ENTRY, Within
from .._kernels.layout import BLOCK, LANES, Tree
from .._kernels.search.conditions import ALL_POINTS, LATER_POINTS
from .._kernels.search.packet import Batch
from ..metrics import Minkowski
from .cells import ADVICE, Wrapped
from .eligibility import UNRESTRICTED
from .executor import IN_ORDER, walk
from .thrift import compiled_or_scanned

Log = tuple[Array, int]  # entries, and how many matches they hold

_PLAN = static.Plan(3, None, Minkowski(2), "midpoint", static.BUCKET)
_FEW_ATOMS = 512  # up to here, measuring all pairs costs less than making a tree
_MOST_BLOCKS = 2**21  # to measure without one
_SHORTEST_REACH = 1e-100  # below this squares may vanish, which a tree knows to refuse
_IMAGES_PER_PIECE = 2048  # threads do not change the pieces, and so not the order of the pairs
_USUAL_ENTRIES = 2**16
_SURELY_FIT = 2**18  # pairs
_NO_VECTORS = np.empty((0, 3))


class Request(NamedTuple):
    basis: Array
    r: float
    is_full: bool
    with_vectors: bool
    workers: int

    def require_room(self, matches: int) -> None:
        pairs = matches * (1 + self.is_full)
        memory.require(pairs * (48 + 24 * self.with_vectors), f"{pairs:,} pairs or more", ADVICE)


def find(wrapped: Wrapped, request: Request) -> lattice.PairColumns:
    is_few = len(wrapped.atoms) <= _FEW_ATOMS and _needs_no_tree(wrapped)
    return (_without_tree if is_few else _in_tree_if_due)(wrapped, request)


def _blocks(wrapped: Wrapped) -> int:
    return wrapped.image_count * (len(wrapped.atoms) // BLOCK + 1)


def _needs_no_tree(wrapped: Wrapped) -> bool:
    return not wrapped.image_count or (
        _blocks(wrapped) <= _MOST_BLOCKS and wrapped.reach > _SHORTEST_REACH
    )


def _without_tree(wrapped: Wrapped, request: Request) -> lattice.PairColumns:
    (images, sources), log = wrapped.images(), np.empty(_blocks(wrapped), ENTRY)
    length, size = lattice.match_few(wrapped.coords, len(wrapped.atoms), images, wrapped.reach, log)
    return _written(wrapped.atoms, sources, [(log[:length], size)], request)


def _in_tree(wrapped: Wrapped, request: Request) -> lattice.PairColumns:
    count, workers = len(wrapped.atoms), request.workers
    (segment,) = updates.first(wrapped.coords[:, :count].T, None, _PLAN, workers).segments
    atoms = wrapped.atoms.take(segment.static.ids, axis=0)
    images, sources = wrapped._replace(atoms=atoms, coords=segment.tree.points.coords).images()
    batch = Batch(read_only(images), IN_ORDER, np.array([wrapped.reach]))
    counts, found, checked = np.zeros(len(images), np.int64), 0, _SURELY_FIT

    def search(turns: tuple[int, int]) -> list[Log]:
        nonlocal found, checked
        logs = _logged(segment.tree, batch, counts, *turns)
        found += sum(size for _, size in logs)
        if found > 2 * checked:  # so that the logs of a hopeless list do not fill the memory
            request.require_room(checked := found)
        return logs

    cuts = [*range(0, count, _IMAGES_PER_PIECE), *range(count, len(images), _IMAGES_PER_PIECE)]
    pieces = threads.each(search, list(itertools.pairwise([*cuts, len(images)])), workers)
    return _written(atoms, sources, [log for logs in pieces for log in logs], request)


_in_tree_if_due = compiled_or_scanned(
    _in_tree, _without_tree, lambda wrapped, _: 0.0 if _needs_no_tree(wrapped) else math.inf
)


def _logged(tree: Tree, batch: Batch, counts: Array, turn: int, stop: int) -> list[Log]:
    condition = UNRESTRICTED[LATER_POINTS if turn < tree.size else ALL_POINTS]
    found, logged = np.empty(LANES, np.int64), np.zeros(1, np.int64)
    within, logs = Within(counts, found, np.empty(_USUAL_ENTRIES, ENTRY), logged), []

    def collect(*_: object) -> Within:
        logged[0] = 0
        return within

    while turn < stop:
        end = walk(tree, _PLAN.metric.compiled, condition, collect, batch, turn, stop)[0]
        if (length := logged.item()) < len(within.log):
            entries = within.log[:length].view(np.int64).copy().view(ENTRY)  # quicker than records
            logs.append((entries, int(counts[turn:end].sum())))
            turn = end
        else:
            within, counts[turn:end] = within._replace(log=np.empty(2 * length, ENTRY)), 0
    return logs


def _written(
    atoms: Array, sources: Array, logs: list[Log], request: Request
) -> lattice.PairColumns:
    basis, r, is_full, with_vectors, workers = request
    firsts, size = [], 0
    for _, matches in logs:
        firsts.append(size)
        size += matches * (1 + is_full)
    if size > _SURELY_FIT:
        request.require_room(size // (1 + is_full))
    out = lattice.PairColumns(
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size),
        np.empty((size, 3), np.int64),
        np.empty((size, 3)) if with_vectors else _NO_VECTORS,
    )

    def write(at: int) -> int:
        return lattice.write_pairs(atoms, basis, r, sources, logs[at][0], is_full, out, firsts[at])

    kept = 0  # a match that only the slack let in leaves a gap after the rows of its log
    for first, stop in zip(firsts, threads.each(write, range(len(logs)), workers), strict=True):
        for column in out if kept < first else ():
            column[kept : kept + stop - first] = column[first:stop]
        kept += stop - first
    return out if kept == size else lattice.PairColumns(*(column[:kept] for column in out))
