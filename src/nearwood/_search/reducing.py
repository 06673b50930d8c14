"""Running a collector that sums over the neighbours, in a way that settles every last bit.

A scan would add in another order, and so round differently. These searches therefore always take
the traversal, and a job that is too small to compile for takes its source, run as Python.
"""

import inspect
from collections.abc import Callable
from typing import Any

from .._base.types import MISSING
from .._kernels.compiler.interpreter import interpreted
from .._kernels.layout import LANES
from .._kernels.search import traverse
from .._kernels.simd.networks import COLUMNS
from . import workspace
from .eligibility import UNRESTRICTED
from .executor import Collect, Search
from .thrift import compiled_or_scanned

_SECONDS_PER_STEP = 2e-4  # for a block or a fan, in Python
_MOST_PER_PIECE = 2048  # queries
_PAIRS_PER_PACKET = 2**27  # times the axes: at worst some tenths of a second
_NEIGHBORS_PER_PACKET = 2**20  # sorting these takes as long; lists are sorted `COLUMNS` at a time


def run(search: Search, collect: Collect, steps: float) -> None:
    """Search the one segment for checked queries, each of about `steps` blocks and fans."""
    _run(search, collect, steps)


def _compiled(search: Search, collect: Collect, _steps: float) -> None:
    (segment,) = search.segments
    lanes = _PAIRS_PER_PACKET // (segment.size * max(segment.static.axis_count // 4, 1))
    lanes = min(lanes, max(_NEIGHBORS_PER_PACKET // (search.k + 1), COLUMNS))
    share = -(-search.count // (8 * search.workers * LANES)) * LANES
    piece = min(share, _MOST_PER_PIECE) if lanes >= LANES else lanes
    search.run(segment, collect, piece=max(piece, 1))


def _in_python(search: Search, collect: Collect, _steps: float) -> None:
    walk: Callable[..., Any] = interpreted(inspect.unwrap(traverse.search))
    borrowed = room, scratch = workspace.borrow(search.batch.queries.shape[1])
    what, turn = (search.segments[0].tree, search.metric, UNRESTRICTED[search.relation]), 0
    while turn < search.count:
        collector = collect(room, turn)
        turn, _ = walk(*what, collector, search.batch, scratch, turn, search.count, MISSING)
    workspace.give_back(borrowed)


_run = compiled_or_scanned(
    _compiled, _in_python, lambda search, _, steps: search.count * steps * _SECONDS_PER_STEP
)
