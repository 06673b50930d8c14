"""What batch searches tell a matching: each query's first choice, and some queries' next ones."""

import numpy as np

from .._base import keys
from .._base.row_errors import renumbered
from .._base.types import MISSING, Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._kernels.chains import Preferences
from ..results import Neighbors, no_neighbors, offsets_of
from . import scanning
from .knn import Request
from .routes import route

_SMALLEST_CROWD = 64  # of identical queries
_RUNNERS_UP = 8


def speakers_of(x: Array, request: Request) -> Array:
    """For each query, the one that asks for it: itself, or the first of many identical ones."""
    speakers, rows = np.arange(len(x)), np.arange(len(x))
    columns = [*x.T, np.broadcast_to(request.radii, len(x))]
    columns += [clause.query_keys for clause in request.only.clauses]
    for column in columns:  # most batches are cleared by the first
        rows = rows[np.isin(column[rows], keys.common(np.sort(column[rows]), _SMALLEST_CROWD - 1))]
        if not len(rows):
            return speakers
    groups = keys.joint([column[rows] for column in columns])
    _, firsts, group_of = np.unique(groups, return_index=True, return_inverse=True)
    speakers[rows] = rows[firsts][group_of]
    return speakers


def firsts(snapshot: Snapshot, x: Array, request: Request, speakers: Array) -> Neighbors:
    """Each query's nearest point."""
    is_asked = speakers == np.arange(len(x))
    if is_asked.all():
        return Neighbors(*(part[:, 0] for part in route(snapshot).nearest(snapshot, x, request)))
    rows = np.flatnonzero(is_asked)
    with renumbered(rows.item, only="x"):
        found = route(snapshot).nearest(snapshot, x[rows], request.of_rows(rows))
    return Neighbors(*(part[is_asked.cumsum()[speakers] - 1, 0] for part in found))


def preferences(
    snapshot: Snapshot,
    segment: Segment,
    x: Array,
    request: Request,
    first_choices: Neighbors,
    speakers: Array,
) -> Preferences:
    """For queries that all have a first choice. Points are known by their ids in `segment`."""
    sizes, lengths = np.bincount(speakers, minlength=len(x)), np.zeros(len(x), np.int64)
    # In many dimensions one batch, which may scan, is far quicker than a walk for each loser.
    if segment.static.axis_count >= scanning.FEWEST_AXES and snapshot.plan.metric.compiled:
        order = ascending(first_choices.distances)
        winners = order[np.unique(first_choices.indices[order], return_index=True)[1]]
        lengths[sizes > 0], lengths[winners] = _RUNNERS_UP, 0
    # Twice a crowd's size leaves some for its rivals. Powers of two make the batches few.
    is_crowd = sizes >= _SMALLEST_CROWD
    lengths[is_crowd] = 2 ** np.ceil(np.log2(2 * sizes[is_crowd]))
    offsets = offsets_of(lengths)
    distances, points = (part.ravel() for part in no_neighbors(offsets[-1], 1))
    for k in np.unique(lengths[lengths > 0]).tolist():
        rows = np.flatnonzero(lengths == k)
        places, some = offsets[rows, None] + np.arange(k), request.of_rows(rows)._replace(k=k)
        distances[places], points[places] = route(snapshot).nearest(snapshot, x[rows], some)
    points[points != MISSING] = segment.find(points[points != MISSING])[1]
    return Preferences(offsets[:-1].copy(), offsets[1:], distances, points)


def ascending(distances: Array) -> Array:
    """A stable order. Without ties any order is, and NumPy finds that several times sooner."""
    order = distances.argsort()
    return order if np.diff(distances[order]).all() else distances.argsort(kind="stable")
