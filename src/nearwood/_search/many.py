"""Thousands of neighbours of only a few queries.

`NearestK` sorts the lists of eight queries side by side, which wastes most of its time and memory
on one. It is quicker to find a radius that holds about k points, and to sort what is within it.
"""

import numpy as np

from .._base.types import MISSING
from ..results import Neighbors
from . import radius
from .executor import Search

FEWEST_NEIGHBORS, MOST_QUERIES = 4096, 5

_TRIES = 40


def fill(search: Search, row: int, known: float, out: Neighbors) -> bool:
    """Answer one row of a search, given a distance to start from.

    Tells whether that worked. It does not if ties put far more than k points within any radius.
    """
    (x, _, radii), k = search.batch, search.k
    limit, guess = float(radii[min(row, len(radii) - 1)]), np.array([known])
    rows = slice(row, row + 1)
    ball = Search(search.segments, search.metric, x[rows], guess, 1, 0, search.only.of_rows(rows))
    guess[0] = limit
    wanted, low, high = min(k, radius.counted(ball).item()), 0.0, limit
    guess[0] = min(known, limit)
    for _ in range(_TRIES):
        count = radius.counted(ball).item()
        if wanted <= count <= 1.3 * wanted:
            found = radius.sorted_rows(radius.gathered(ball, 0, True), 1)
            out.distances[row, :wanted], out.distances[row, wanted:] = found.distances[:k], np.inf
            out.indices[row, :wanted], out.indices[row, wanted:] = found.indices[:k], MISSING
            return True
        low, high = (guess.item(), high) if count < wanted else (low, guess.item())
        guess[0] = min(2 * low, 0.5 * (low + high)) if low else 0.5 * high
    return False
