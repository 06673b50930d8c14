"""Which segments to rebuild after a change.

New points form a small static tree, which is merged with its elders whenever it catches up with
them; removed points are marked, and dropped in a rebuild once they add up. So every segment is
a fresh build, whatever the order in which points arrive.
"""

from collections.abc import Sequence

from .._base import inputs
from .._base.types import Array
from .segment import Contents, Segment
from .static import Plan

# Builds are cheap beside searching one more tree, so segments are few and far apart in size.
_SIZE_RATIO = 8
_SMALLEST = 256
_MOST_REMOVED = 0.2


def check_rows(rows: Array, plan: Plan) -> None:
    inputs.check_coordinates(rows, "points")
    plan.metric.embed(rows, "points")


def settled(
    segments: Sequence[Segment], added: Contents | None, plan: Plan, workers: int
) -> tuple[Segment, ...]:
    """Rebuild as one the added points, segments that have decayed, and any they catch up with."""
    parts = [] if added is None else [added]
    size = 0 if added is None else len(added.rows)
    kept: list[Segment] = []
    for segment in reversed(segments):
        has_decayed = segment.size < (1 - _MOST_REMOVED) * segment.static.count
        is_caught_up = size and segment.size <= max(_SIZE_RATIO * size, _SMALLEST)
        if has_decayed or is_caught_up or segment.static.is_borrowed:
            parts[:0] = [part.contents() for part in (segment, *kept)]
            size, kept = sum([len(part.rows) for part in parts]), []
        else:
            kept.insert(0, segment)
    if not parts:
        return tuple(kept)
    try:
        return (*kept, Segment.build(parts, plan, workers))
    except inputs.BadRowError:
        check_rows(parts[-1].rows, plan)  # to number the row as the caller does
        raise
