"""What a join asks for. It stands apart, so that the command line can refuse before Numba loads."""

import math
from typing import NamedTuple


class Terms(NamedTuple):
    """Which rows match. With `k=None`, all within `max_distance` do."""

    k: int | None
    max_distance: float = math.inf
    one_to_one: bool = False
