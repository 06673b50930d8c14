"""The array type and the limits that all layers share."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

MAX_COORDINATE = 1e150  # its square, summed over all axes, is still finite
MAX_ID = 2**31 - 1  # above every id
MISSING = 2**63 - 1  # above every index
