"""The lines of a join: one for each match, and a blank one for a row that stays without any."""

from typing import NamedTuple

import numpy as np

from .._base.types import Array
from ..results import Matches


class Lines(NamedTuple):
    """Each line's row in the batch, and its match. A blank line has zeros for those."""

    rows: Array
    ranks: Array
    indices: Array
    distances: Array
    is_blank: Array

    @property
    def nulls(self) -> Array | None:
        return self.is_blank if self.is_blank.any() else None


class Layout:
    """Turns the matches of a batch's complete rows into lines, one run after another.

    `keeps_gaps` is for the rows that are not complete, and `keeps_unmatched` for those that are.
    """

    def __init__(self, is_complete: Array, keeps_gaps: bool, keeps_unmatched: bool) -> None:
        self._is_complete = is_complete
        self._stays = np.where(is_complete, keeps_unmatched, keeps_gaps)
        # A run reaches up to the first complete row after it.
        self._stops = np.append(np.flatnonzero(is_complete), len(is_complete))
        self._start = self._searched = 0

    def lines(self, matches: Matches) -> Lines:
        self._searched += len(matches)
        start, stop = self._start, int(self._stops[self._searched])
        self._start, counts = stop, np.zeros(stop - start, np.int64)
        counts[self._is_complete[start:stop]] = matches.counts
        has_blank = self._stays[start:stop] & (counts == 0)
        counts += has_blank
        rows, is_blank = np.arange(start, stop).repeat(counts), has_blank.repeat(counts)
        ranks = np.arange(1, len(rows) + 1) - (counts.cumsum() - counts).repeat(counts)
        if not has_blank.any():
            return Lines(rows, ranks, matches.indices, matches.distances, is_blank)
        indices, distances = np.zeros(len(rows), np.int64), np.zeros(len(rows))
        indices[~is_blank], distances[~is_blank] = matches.indices, matches.distances
        return Lines(rows, ranks - is_blank, indices, distances, is_blank)
