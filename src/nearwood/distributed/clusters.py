"""DBSCAN across the pieces. Each clusters its own cores, and those near its sides link them up.

Until the last step, a cluster's *name* is the lowest row among its cores, as far as is known.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._base.types import Array
from .._internal import are_cores, lowest_linked, tree_of_part
from ..tree import KDTree
from .atlas import Atlas
from .exchange import Mail
from .graph import Graph, Key, call
from .numbering import NOISE, numbered
from .pieces import Forest, Piece, in_blocks
from .rounds import AnswerTasks, Questions, ask

_PROBES = 256
_VISITS_AT_ONCE = 2**24
_NO_LINKS = np.empty((0, 2), np.int64)


class _Job(NamedTuple):
    atlas: Atlas
    r: float
    min_points: int


class _Named(NamedTuple):
    cores: Piece
    names: Array


class _Renaming(NamedTuple):
    """What links have shown. It lists only the clusters that cross from one piece to another."""

    old: Array  # ascending
    new: Array

    def of(self, names: Array) -> Array:
        if not len(self.old):
            return names
        at = np.minimum(self.old.searchsorted(names), len(self.old) - 1)
        return np.where(self.old[at] == names, self.new[at], names)


def labels(forest: Forest, r: float, min_points: int) -> tuple[Graph, list[Key]]:
    """The labels, in the blocks in which the points came."""
    graph, job = Graph(), _Job(forest.atlas, r, min_points)
    cores = pieces = graph.include(forest.pieces)
    places = graph.step("place", [(call(int, at),) for at in range(len(pieces))])
    answerers = AnswerTasks(np.arange(len(pieces) + 1))

    def asked(
        holders: list[Key],
        pose: Callable[..., Questions],
        answer: Callable[..., Mail],
        *keys: list[Key],
    ) -> list[Key]:
        return ask(graph, holders, answerers, call(pose, job), call(answer, job), places, *keys)

    if min_points > 1:
        is_core = graph.map("dense", call(_cores_at_home, job), pieces)
        counts = asked(pieces, _ask_for_the_rest, _count, pieces, is_core)
        is_core = graph.map("core", call(_cores_at_all, job), pieces, is_core, counts)
        cores = graph.map("cores", call(_piece_of_cores, job), pieces, is_core)
    names = graph.map("name", call(_names_at_home, job), cores)
    named = graph.map("named", _Named, cores, names)

    # A few probes first join the pieces' largest clusters, whose other points can then stay home.
    largest = graph.map("largest", _largest, names)
    probed = graph.map("links", _links, asked(named, _probe, _link_nearest, named, largest))
    (early,) = graph.step("join", [(_renaming, probed)])
    (mains,) = graph.step("mains", [(_renamed_all, early, largest)])
    shared = [early] * len(pieces), [mains] * len(pieces)
    linked = graph.map("links", _links, asked(named, _visit, _link_all, named, *shared))
    (renaming,) = graph.step("join", [(_renaming, probed + linked)])

    if min_points > 1:
        nearest = asked(named, _ask_for_the_rest, _nearest_core, pieces, is_core)
        names = graph.map("border", call(_with_borders, job), pieces, is_core, named, nearest)
    names = graph.map("rename", _Renaming.of, [renaming] * len(pieces), names)
    return graph, numbered(
        graph, forest.lengths, in_blocks(graph, forest, np.empty(0, np.int64), names)
    )


def _in_reach(job: _Job, home: int, piece: Piece, chosen: Array) -> Iterator[tuple[int, Array]]:
    """Other pieces, with those of the `chosen` points that reach them. A piece may come again."""
    size = 1 + _VISITS_AT_ONCE // max(job.atlas.pieces, 64)
    for run in (chosen[start : start + size] for start in range(0, len(chosen), size)):
        x = job.atlas.metric.embed(piece.tree.points[run], "points")
        for other, rows in job.atlas.in_reach(x, np.array(job.r), asked=home).items():
            yield other, run[rows]


def _by_piece(visits: Iterator[tuple[int, Array]]) -> dict[int, Array]:
    runs: dict[int, list[Array]] = {}
    for other, chosen in visits:
        if len(chosen):
            runs.setdefault(other, []).append(chosen)
    return {other: np.concatenate(parts) for other, parts in runs.items()}


# Finding the cores


def _cores_at_home(job: _Job, piece: Piece) -> Array:
    return are_cores(piece.tree, job.r, job.min_points)


def _ask_for_the_rest(job: _Job, home: int, piece: Piece, is_core: Array) -> Questions:
    visits = _by_piece(_in_reach(job, home, piece, np.flatnonzero(~is_core)))
    return {other: (chosen, piece.tree.points[chosen]) for other, chosen in visits.items()}


def _count(job: _Job, piece: Piece, mail: Mail) -> Mail:
    return Mail(
        parcel.reply(parcel.contents[0], piece.tree.count_radius(parcel.contents[1], job.r))
        for parcel in mail.parcels
    )


def _cores_at_all(job: _Job, piece: Piece, is_core: Array, replies: Mail) -> Array:
    counts = np.zeros(len(is_core), np.int64)
    for _, _, (chosen, more) in replies.parcels:
        counts[chosen] += more
    helped = np.flatnonzero(counts)
    counts[helped] += piece.tree.count_radius(piece.tree.points[helped], job.r)
    return is_core | (counts >= job.min_points)


def _piece_of_cores(job: _Job, piece: Piece, is_core: Array) -> Piece:
    points = piece.tree.points[np.flatnonzero(is_core)]
    return Piece(job.atlas.metric, points, piece.rows[np.append(is_core, True)])


# Linking them


def _names_at_home(job: _Job, cores: Piece) -> Array:
    found = cores.tree.clusters(job.r)
    return cores.rows[_firsts(found)].astype(np.int64)[found]


def _firsts(found: Array) -> Array:
    """Where each label first appears, for labels that are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(found), prepend=-1))


def _largest(names: Array) -> int:
    distinct, sizes = np.unique(names, return_counts=True)
    return int(distinct[sizes.argmax()]) if len(names) else NOISE


def _probe(job: _Job, home: int, named: _Named, largest: int) -> Questions:
    members = np.flatnonzero(named.names == largest)
    visits = _by_piece(_in_reach(job, home, named.cores, members[:: 1 + len(members) // _PROBES]))
    return _travellers(named.cores, named.names, visits)


def _visit(job: _Job, home: int, named: _Named, early: _Renaming, mains: Array) -> Questions:
    """Of any two close cores that are not known to be in one cluster, one goes to the other.

    Between pieces with the same main cluster, all the other cores go, in both directions. Between
    any others, all the cores of the later piece go.
    """
    names = early.of(named.names)
    is_apart, is_alike = names != mains[home], mains == mains[home]
    chosen = np.flatnonzero(is_apart | ~is_alike[:home].all())
    visits = (
        (other, near[is_apart[near]] if is_alike[other] else near)
        for other, near in _in_reach(job, home, named.cores, chosen)
        if is_alike[other] or other < home
    )
    return _travellers(named.cores, names, _by_piece(visits))


def _travellers(cores: Piece, names: Array, visits: dict[int, Array]) -> Questions:
    return {other: (names[chosen], cores.tree.points[chosen]) for other, chosen in visits.items()}


def _link_nearest(job: _Job, named: _Named, mail: Mail) -> Mail:
    replies = []
    for parcel in mail.parcels:
        names, points = parcel.contents
        nearest = named.cores.tree.nearest(points, max_distance=job.r)
        ours = named.names[nearest.indices[nearest.found]]
        replies.append(parcel.reply(_distinct_links(names[nearest.found], ours)))
    return Mail(replies)


def _link_all(job: _Job, named: _Named, mail: Mail) -> Mail:
    """Cluster the visitors together with the cores that are near any of them."""
    if not mail.parcels:
        return mail
    visitors, ours = np.concatenate(mail.column(1)), named.cores.tree.points[:]
    is_near = _tree(job, visitors).nearest(ours, max_distance=job.r).found
    names = np.concatenate([*mail.column(0), named.names[is_near]])
    found = _tree(job, np.concatenate([visitors, ours[is_near]])).clusters(job.r)
    return Mail([mail.parcels[0].reply(_distinct_links(names, names[_firsts(found)][found]))])


def _tree(job: _Job, points: Array) -> KDTree:
    return tree_of_part(points, job.atlas.metric, workers=1)


def _distinct_links(first: Array, second: Array) -> Array:
    return np.unique(np.column_stack([first, second])[first != second], axis=0)


def _links(replies: Mail) -> Array:
    return np.concatenate([_NO_LINKS, *replies.column(0)])


def _renaming(links: list[Array]) -> _Renaming:
    names, ends = np.unique(np.concatenate(links).T.ravel(), return_inverse=True)
    return _Renaming(names, names[lowest_linked(len(names), *ends.reshape(2, -1))])


def _renamed_all(renaming: _Renaming, names: list[int]) -> Array:
    return renaming.of(np.array(names))


# The other points


def _nearest_core(job: _Job, named: _Named, mail: Mail) -> Mail:
    return Mail(parcel.reply(*_nearest(job, named, *parcel.contents)) for parcel in mail.parcels)


def _nearest(job: _Job, named: _Named, chosen: Array, points: Array) -> tuple[Array, ...]:
    """Those of the `chosen` that have a core in reach here, and its distance, row and name."""
    nearest = named.cores.tree.nearest(points, max_distance=job.r)
    distances, indices = (column[nearest.found] for column in nearest)
    return chosen[nearest.found], distances, named.cores.rows[indices], named.names[indices]


def _with_borders(job: _Job, piece: Piece, is_core: Array, named: _Named, replies: Mail) -> Array:
    others, names = np.flatnonzero(~is_core), np.full(len(is_core), NOISE)
    at_home = _nearest(job, named, others, piece.tree.points[others])
    chosen, distances, rows, theirs = (
        np.concatenate([column, *replies.column(at)]) for at, column in enumerate(at_home)
    )
    order = np.lexsort((rows, distances, chosen))
    best = order[np.diff(chosen[order], prepend=-1) != 0]
    names[is_core], names[chosen[best]] = named.names, theirs[best]
    return names
