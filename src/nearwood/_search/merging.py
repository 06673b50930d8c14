"""Joining the neighbours that several segments give."""

from collections.abc import Callable, Sequence

import numpy as np

from .._base.types import Array
from .._index.segment import Segment
from .._kernels import lists
from ..results import Neighbors


def merge_in(
    best: Neighbors,
    segments: Sequence[Segment],
    radii: Array,
    search: Callable[[Segment, Array], Neighbors | None],
) -> bool:
    """Improve on `best` with each segment, which is asked only for what could still get in.

    `search(segment, radii)` gives its neighbours, or `None` to give up. Tells whether all did.
    """
    for segment in segments:
        if (more := search(segment, np.minimum(best.distances[:, -1], radii))) is None:
            return False
        lists.merge(*best, *more)
    return True
