"""Searches of a tree's own points that walk for as long as that is quicker than the scan.

The executor decides that once, by a trial. But what the collectors of clusters can skip depends on
what they have found so far, so here each piece of the work starts as a walk, and may end as a scan.
"""

import functools

from .._base import threads
from .._kernels.layout import LANES, UnitRows
from . import scanning
from .eligibility import UNRESTRICTED
from .executor import Collect, Search, walk

_PIECE = 1024  # queries
_GRACE = 4  # queries: a walk gives up once the scan would be so many ahead of it
_LITTLE_WORK = 16  # for one query, in blocks and fans: never worth compiling a scan for
_SLOWNESS_OF_UNIT_ROWS = 6
_PRODUCTS_PER_STEP = 2 * 10**10


def run(search: Search, collect: Collect, looks_back: bool = False) -> None:
    """`looks_back` says that a query has no use for the points after its own."""
    (segment,), metric, batch = search.segments, search.metric, search.batch
    if not (search.may_scan and scanning.serves(metric)):
        return search.run(segment, collect)
    tree, condition = scanning.tree_to_read(segment, 0), UNRESTRICTED[search.relation]
    walk_through = functools.partial(walk, tree, metric, condition, collect, batch)
    slowness = _SLOWNESS_OF_UNIT_ROWS if type(segment.static.points) is UnitRows else 1

    def step(start: int, stop: int) -> int:
        stored, turn, work = stop if looks_back else tree.size, start, 0
        even = max(scanning.even_work(segment, stored, _PIECE, 0) // slowness, _LITTLE_WORK)
        while turn < stop and work <= even * (turn - start + _GRACE):
            turn, more = walk_through(turn, min(turn + 1 + 3 * (turn - start), stop))
            work += more
        if turn == stop:
            return stop
        # Not so many that Ctrl-C has to wait.
        most = max(_PRODUCTS_PER_STEP // (stored * segment.static.axis_count), 4 * LANES)
        turns, part = range(turn, stop)[:most], segment._replace(tree=tree._replace(size=stored))
        scanning.run(part, metric, condition, collect, None, batch, turns, 0, 1)
        return turns.stop

    return threads.spread(step, 0, tree.size, _PIECE, search.workers)
