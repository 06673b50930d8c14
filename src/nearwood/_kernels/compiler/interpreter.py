"""Running a kernel's source as the Python that it is."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

_SECONDS_PER_BYTE = 2.5e-7  # of a kernel's arrays; good to a factor of three or so


def interpreted(function: Callable[..., Any]) -> Callable[..., Any]:
    """As in compiled code, fields of records are attributes, and numbers overflow in silence."""

    @functools.wraps(function)
    def run(*arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return _as_python(function(*map(_with_records, arguments)))

    return run


def estimate_seconds(arguments: tuple[Any, ...]) -> float:
    """An argument with a `slowness` makes the kernel take so many times longer than most."""
    slowness = max(getattr(argument, "slowness", 1) for argument in arguments)
    return _SECONDS_PER_BYTE * slowness * _bytes_in(arguments)


def _bytes_in(value: Any) -> int:
    return sum(map(_bytes_in, value)) if isinstance(value, tuple) else getattr(value, "nbytes", 0)


def _as_python(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(_as_python, result))
    return result.item() if isinstance(result, np.generic) else result


def _with_records(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.view(np.recarray if value.dtype.names else np.ndarray)
    return value._make(map(_with_records, value)) if hasattr(value, "_make") else value
