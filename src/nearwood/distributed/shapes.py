"""The steps of `local_shape`. No task holds a list of neighbours for a radius.

Within a radius, each piece in reach sums the moments of its own points, and those sums are added.
For the k nearest, most queries are settled by their home piece. One near a border collects
candidates from the pieces in reach, and is answered by a small tree of those.
"""

import numpy as np

from .._base.types import Array
from .._internal import shape_of_summaries, shape_summaries, tree_of_part
from ..shape import LocalShape
from .atlas import Atlas
from .exchange import Mail
from .graph import Key, call
from .pieces import Piece
from .rounds import Questions, ask
from .search import SearchSteps, as_batch, ask_all, ask_home, questions, runs


def within(search: SearchSteps, toward: Array | None) -> list[Key]:
    """A `LocalShape` for each block."""
    asking = search.graph, search.pieces, search.answerers
    replies = ask(*asking, call(ask_all, search.atlas), _answer_moments, search.x, search.radii)
    return search.graph.map("shape", call(_add_up, toward), search.x, replies)


def of_nearest(search: SearchSteps, k: int, toward: Array | None) -> list[Key]:
    """A `LocalShape` for each block."""
    asking, atlas = (search.graph, search.pieces, search.answerers), search.atlas
    blocks = search.x, search.radii
    first = ask(*asking, call(ask_home, atlas), call(_answer_at_home, k, toward), *blocks)
    second = ask(*asking, call(_ask_at_borders, atlas), call(_answer_points, k), *blocks, first)
    return search.graph.map("shape", call(_settle, atlas, k, toward), *blocks, first, second)


def _answer_moments(piece: Piece, mail: Mail) -> Mail:
    if not mail.parcels or not len(piece.tree):
        return Mail([])
    found = shape_summaries(piece.tree, *as_batch(mail))
    return Mail(parcel.reply(rows, found[run]) for parcel, rows, run in runs(mail))


def _add_up(toward: Array | None, x: Array, replies: Mail) -> LocalShape:
    parts = list(zip(replies.column(0), replies.column(1), strict=True))
    return shape_of_summaries(x, parts, toward)


def _answer_at_home(k: int, toward: Array | None, piece: Piece, mail: Mail) -> Mail:
    """The distance and the row of each query's k-th neighbour here, and then its shape."""
    if not mail.parcels:
        return mail
    x, radius = as_batch(mail)
    distances, indices = piece.tree.query(x, k, max_distance=radius)
    last = distances[:, -1].copy(), piece.global_rows(indices[:, -1])
    columns = *last, *piece.tree.local_shape(k, float(radius), x=x, toward=toward)
    return Mail(
        parcel.reply(rows, *(column[run] for column in columns)) for parcel, rows, run in runs(mail)
    )


def _ask_at_borders(atlas: Atlas, x: Array, radius: Array, first: Mail) -> Questions:
    if not len(x):
        return {}
    bounds, last_rows = _in_order(first, 1, 2)
    np.minimum(bounds, radius, out=bounds)
    others = atlas.in_reach(x, bounds, last_rows, atlas.cuts.homes(x))
    border = _distinct(list(others.values()))
    if not len(border):
        return {}
    groups = atlas.in_reach(x[border], bounds[border], last_rows[border])
    return questions({piece: border[rows] for piece, rows in groups.items()}, x, bounds)


def _answer_points(k: int, piece: Piece, mail: Mail) -> Mail:
    """The rows and the coordinates of the points that are among the k nearest of some query."""
    if not mail.parcels:
        return mail
    x, radii = as_batch(mail)
    found, replies = piece.tree.query(x, k, max_distance=radii), []
    for parcel, rows, run in runs(mail):
        indices = np.unique(found.indices[run][found.indices[run] < len(piece.tree)])
        replies.append(parcel.reply(rows, piece.global_rows(indices), piece.tree.points[indices]))
    return Mail(replies)


def _settle(
    atlas: Atlas, k: int, toward: Array | None, x: Array, radius: Array, first: Mail, second: Mail
) -> LocalShape:
    if not len(x):
        return _add_up(toward, x, first)
    shape = LocalShape(*_in_order(first, 3, 4, 5))
    if second.parcels:
        border, order = _distinct(second.column(0)), np.concatenate(second.column(1)).argsort()
        tree = tree_of_part(np.concatenate(second.column(2))[order], atlas.metric, workers=1)
        found = tree.local_shape(k, float(radius), x=x[border], toward=toward)
        for whole, part in zip(shape, found, strict=True):
            whole[border] = part
    return shape


def _in_order(replies: Mail, *items: int) -> list[Array]:
    """Some items of the replies' contents, for a block each of whose queries got one reply."""
    order = np.concatenate(replies.column(0)).argsort(kind="stable")
    return [np.concatenate(replies.column(item))[order] for item in items]


def _distinct(rows: list[Array]) -> Array:
    return np.unique(np.concatenate([np.empty(0, np.uint32), *rows]))
