"""The k nearest neighbours, over all the segments of a snapshot."""

from typing import NamedTuple

from .._base import memory
from .._base.row_errors import renumbered
from .._base.types import Array
from .._index.segment import Segment
from .._index.snapshot import Snapshot
from .._kernels.search.conditions import OTHER_POINTS
from .._kernels.search.packet import Collector
from ..results import Neighbors
from . import many, shortlists
from .by_key import apart_if_quicker
from .executor import Search, of_own_points, prepared
from .filters import Filter, radii_of
from .outputs import room_for_neighbors
from .workspace import Workspace, bytes_for_candidates

_TO_START_FROM = 256  # neighbours
_SURELY_FIT = 2**14  # k
_COORDINATES_AT_ONCE = 2**25  # of queries, which may have to be converted


class Request(NamedTuple):
    """The checked arguments of a search."""

    k: int
    radii: Array
    eps: float
    only: Filter
    workers: int

    def of_rows(self, rows: slice | Array) -> "Request":
        return self._replace(radii=radii_of(self.radii, rows), only=self.only.of_rows(rows))


def nearest(snapshot: Snapshot, x: Array, request: Request) -> Neighbors:
    """For `(m, d)` queries."""
    found = room_for_neighbors(len(x), request.k)
    size = max(_COORDINATES_AT_ONCE // x.shape[1], 512)
    for rows in (slice(start, start + size) for start in range(0, len(x), size)):
        k, radii, eps, only, workers = request.of_rows(rows) if len(x) > size else request
        with renumbered(rows.start):
            search = Search(*prepared(snapshot, x[rows], workers), radii, workers, k, only)
            _fill(snapshot, search, eps, Neighbors(found.distances[rows], found.indices[rows]))
    return found


def nearest_others(snapshot: Snapshot, request: Request) -> Neighbors:
    """For each stored point, in order of index, its neighbours among the others."""
    k, radii, eps, only, workers = request
    found = room_for_neighbors(snapshot.size, k)
    _, search = of_own_points(snapshot, OTHER_POINTS, radii, workers, k, only, by_id=True)
    _fill(snapshot, search, eps, found)
    return found


def _fill(snapshot: Snapshot, search: Search, eps: float, best: Neighbors) -> None:
    if search.k >= many.FEWEST_NEIGHBORS and _fill_by_radius(snapshot, search, best):
        return
    shrink = (1.0 + eps) ** -snapshot.plan.metric.degree if eps else 1.0
    k = min(search.k, search.segments[0].size)

    def trial(room: Workspace, _: int) -> Collector:
        return room.nearest(best, k, 1.0, search.count)

    search = apart_if_quicker(search, trial)
    if not eps and shortlists.may_pay(search, trial):
        search = shortlists.answer_from_afar(search, best)
    for at, segment in enumerate(search.segments if search.count else ()):
        _search_segment(search, segment, shrink, best, merges=at > 0)


def _fill_by_radius(snapshot: Snapshot, search: Search, out: Neighbors) -> bool:
    if not 0 < len(search.batch.queries) <= many.MOST_QUERIES:
        return False
    some = room_for_neighbors(search.count, _TO_START_FROM)
    arguments = search.batch.queries, search.batch.radii, 1, _TO_START_FROM, search.only
    _fill(snapshot, Search(search.segments, search.metric, *arguments), 0.0, some)
    known = some.distances[:, -1].tolist()
    return all(many.fill(search, row, known[row], out) for row in range(search.count))


def _search_segment(
    search: Search, segment: Segment, shrink: float, out: Neighbors, merges: bool
) -> None:
    k = min(search.k, segment.size)
    if k > _SURELY_FIT:
        size = bytes_for_candidates(k, search.count) * min(search.workers, search.count)
        memory.require(size, f"the search for k={k:,} neighbours", "lower k")

    search.run(segment, lambda room, _: room.nearest(out, k, shrink, search.count, merges))
