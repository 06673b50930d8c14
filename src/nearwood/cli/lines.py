"""The lines that `nearwood query` writes, wherever the search ran."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from .._base.types import Array
from .._internal import without_own
from .._learn.voting import regular_offsets
from ..results import MISSING, Matches, Neighbors
from .messages import counted, remark
from .options import QueryJob

_OWN = pa.schema({"query": "int64", "rank": "int64", "index": "int64", "distance": "float64"})


def schema(asked: Sequence[pa.Field], matched: Sequence[pa.Field]) -> pa.Schema:
    """A kept column whose name is taken gets query_ or match_ before it."""
    uses = Counter(field.name.casefold() for field in (*_OWN, *asked, *matched))
    kept = [
        field.with_name(prefix * (uses[field.name.casefold()] > 1) + field.name).with_nullable(True)
        for prefix, fields in (("query_", asked), ("match_", matched))
        for field in fields
    ]
    return pa.schema([*_OWN, *kept])


def k_to_search(job: QueryJob, stored: int) -> int:
    """How many neighbours to find. Without QUERIES that is one more, for the row itself."""
    is_self = job.queries is None
    if job.k and job.k > (most := stored - is_self):
        remark(f"{job.data}: a query can have only {counted(most, 'neighbour')}, not {job.k}")
    return min((job.k or 1) + is_self, stored)


def as_matches(found: Neighbors | Matches, own: Array | None) -> Matches:
    """Either kind of result as flat lists, less each query's `own` index if those are given."""
    if isinstance(found, Matches):
        return found if own is None else without_own(found, own)
    distances, indices = found if own is None else found.without(own)
    return Matches(indices.ravel(), distances.ravel(), regular_offsets(*indices.shape), MISSING)


def of_matches(matches: Matches, places: Array, gaps: Array) -> list[Array | pa.Array]:
    """The columns (place of the query, rank, index, distance), in order of place.

    `places` has one for each query that was searched. Those in `gaps` lacked a coordinate, and
    each gets one line with no answer.
    """
    owners = places.repeat(matches.counts)
    ranks = np.arange(1, len(owners) + 1) - matches.offsets[:-1].repeat(matches.counts)
    answers = [ranks, matches.indices, matches.distances]
    if not len(gaps):
        return [owners, *answers]
    before = owners.searchsorted(gaps)
    is_blank = np.insert(np.zeros(len(owners), bool), before, True)
    blanked = [pa.array(np.insert(column, before, 0), mask=is_blank) for column in answers]
    return [np.insert(owners, before, gaps), *blanked]
