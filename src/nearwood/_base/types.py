"""The types and the limits that all layers share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Columns: TypeAlias = tuple[Any, ...] | None

EXACT_INTEGERS = 2**53  # float64 holds every integer up to here
FORMAT_VERSION = 1  # of saved files and of pickles
MAX_COORDINATE = 1e150  # its square, summed over all axes, is still finite
TINY_COORDINATE = 1e-130  # if all are smaller, the squares of their gaps vanish
MAX_ID = 2**31 - 1  # above every id
MISSING = 2**63 - 1  # above every index


def objects(items: Any) -> Array:
    """One object for each item. `np.array` would take lists apart, and make numbers of times."""
    return np.fromiter(items, dtype=object, count=len(items))
