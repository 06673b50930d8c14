"""Python's objects in a kernel that holds the GIL, through the stable C interfaces.

Such a kernel knows an object by its address, and `None` as 0. It borrows its arguments, and must
either return or `release` each array that it makes.
"""

import ctypes
import importlib
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    box,
    intrinsic,
    models,
    register_model,
    unbox,
)

from ..._base.types import Array
from .jit import inline
from .raw import array_at

FLOAT64, INT64 = np.dtype(np.float64).num, np.dtype(np.int64).num

_WORD, _INT = types.int64, types.intc
# How NumPy's `PyArrayObject` goes on after the header that every object has:
_HEADER = object.__basicsize__
_FIELDS = np.dtype([("start", np.int64), ("axes", np.intc), ("lengths", np.int64)], align=True)


def _from_numpy(name: str, number: int, signature: Any) -> Any:
    """NumPy exports no names, but a table of functions in which each keeps its number."""
    reading = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    table = reading(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    llvm.add_symbol(f"nearwood.{name}", table[number])
    return types.ExternalFunction(f"nearwood.{name}", signature)


_dtype = _from_numpy("PyArray_DescrFromType", 45, _WORD(_INT))
_empty = _from_numpy("PyArray_Empty", 184, _WORD(_INT, _WORD, _WORD, _INT))
scalar_if_no_axes = _from_numpy("PyArray_Return", 76, _WORD(_WORD))

_clear_error = types.ExternalFunction("PyErr_Clear", types.void())
is_sequence = types.ExternalFunction("PySequence_Check", _INT(_WORD))
number_in = types.ExternalFunction("PyFloat_AsDouble", types.float64(_WORD))
release = types.ExternalFunction("Py_DecRef", types.void(_WORD))  # 0 too
drop_gil = types.ExternalFunction("PyEval_SaveThread", _WORD())
take_gil = types.ExternalFunction("PyEval_RestoreThread", types.void(_WORD))


class _Object(types.Type):
    """The type of an object as it comes into a kernel, or goes out."""


OBJECT = _Object("nearwood.object")


@register_model(_Object)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Object) -> None:
        super().__init__(manager, kind, cgutils.intp_t)


@unbox(_Object)
def _unbox(_: _Object, given: Any, c: Any) -> NativeValue:
    is_none = c.builder.icmp_unsigned("==", given, c.pyapi.borrow_none())
    address = c.builder.ptrtoint(given, cgutils.intp_t)
    return NativeValue(c.builder.select(is_none, cgutils.intp_t(0), address))


@box(_Object)
def _box(_: _Object, address: Any, c: Any) -> Any:
    is_none = cgutils.is_null(c.builder, address)
    with c.builder.if_then(is_none):
        c.pyapi.incref(c.pyapi.borrow_none())
    made = c.builder.inttoptr(address, c.pyapi.pyobj)
    return c.builder.select(is_none, c.pyapi.borrow_none(), made)


@intrinsic
def taken(_: Any, argument: Any) -> Any:
    """The address of an argument."""
    return _WORD(OBJECT), lambda _context, _builder, _signature, values: values[0]


@intrinsic
def given(_: Any, address: Any) -> Any:
    """An object that the kernel has made, in the form in which to return it."""
    return OBJECT(_WORD), lambda _context, _builder, _signature, values: values[0]


@inline
def new_array(shape: Array, dtype: int) -> int:
    """`np.empty`; 0 if there is no memory."""
    array = _empty(len(shape), shape.ctypes.data, _dtype(dtype), 0)
    if not array:
        _clear_error()
    return array


class Opened(NamedTuple):
    shape: Array
    flat: Array


@inline
def opened(array: int, dtype: Any) -> Opened:
    """Views of a contiguous array of that dtype. `None` has no axes and no elements."""
    shape, start, size = array_at(array, (0,), np.int64), 0, 0
    if array:
        fields = array_at(array + _HEADER, (1,), _FIELDS)[0]
        shape, start, size = array_at(fields.lengths, (fields.axes,), np.int64), fields.start, 1
    for length in shape:
        size *= length
    return Opened(shape, array_at(start, (size,), dtype))
