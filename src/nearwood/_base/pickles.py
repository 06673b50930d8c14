"""What the pickles of all public classes share.

A pickle outlives the code that wrote it, so it names classes only as users import them. Its state
is the attributes that the caller or a subclass set, and under one key our own, with a version.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from .errors import FormatError, check_version
from .types import FORMAT_VERSION

State: TypeAlias = dict[str, Any]
Class = TypeVar("Class", bound=type)

_OURS = "nearwood.state"  # no attribute can have this name


def exported_by(module: str) -> Callable[[Class], Class]:
    """Have pickles and `repr` name a class by the public module that exports it."""

    def rename(kind: Class) -> Class:
        # doctest passes over a class that claims another module, unless it is listed here.
        vars(sys.modules[kind.__module__]).setdefault("__test__", {})[kind.__name__] = kind
        kind.__module__ = module
        return kind

    return rename


def attributes(state: Any) -> State:
    """A copy of Python's default state as one dict. It is a pair if a subclass has `__slots__`."""
    named, slots = state if isinstance(state, tuple) else (state, {})
    return {**(named or {}), **slots}


def versioned(default: Any, ours: State, without: tuple[str, ...]) -> State:
    """Python's `default` state, with `ours` in place of the attributes that are named."""
    kept = {name: item for name, item in attributes(default).items() if name not in without}
    return {**kept, _OURS: {"version": FORMAT_VERSION, **ours}}


def opened(state: Any) -> tuple[State, State | None]:
    """The attributes and `ours`, which is `None` in a pickle of release 0.1.0."""
    others = attributes(state)
    if (ours := others.pop(_OURS, None)) is not None:
        try:
            check_version(ours["version"])
        except FormatError as error:
            raise FormatError(f"cannot load this pickle: {error}") from None
    return others, ours


def assign(target: object, state: State) -> None:
    """Set attributes and slots, even of a frozen object."""
    for name, item in state.items():
        object.__setattr__(target, name, item)
