"""The one operation by which threads agree on a write."""

from typing import Any

from numba import types

from ..._base.types import Array
from ..compiler.jit import intrinsic_for
from .memory import address_of


def _replace(array: Array, index: int, expected: int, new: int) -> bool:
    """Write `new` if the element is still `expected`, in one step. Tell whether it was."""
    if is_expected := bool(array[index] == expected):
        array[index] = new
    return is_expected


@intrinsic_for(_replace)
def compare_and_swap(_: Any, array: Any, index: Any, expected: Any, new: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature.args, values, 1)
        address = builder.bitcast(address, values[2].type.as_pointer())
        return builder.extract_value(builder.cmpxchg(address, *values[2:], "seq_cst"), 1)

    return types.boolean(array, index, array.dtype, array.dtype), emit
