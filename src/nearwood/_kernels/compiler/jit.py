"""How kernels are compiled: the one place that knows Numba's flags.

`fastmath` stays off everywhere. It would let LLVM fuse and reorder sums, and then a box could
round to a greater distance than a point inside it.
"""

import functools
import os
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload

from . import interrupts
from .cache import KernelCache
from .pipeline import Pipeline

Function = TypeVar("Function", bound=Callable[..., Any])

# Without the runtime (`_nrt`) there are no atomic reference counts, and no allocation either.
_FLAGS = {
    "pipeline_class": Pipeline,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_INNER_FLAGS = {**_FLAGS, "no_cpython_wrapper": True}

_CHECKS_TYPES = bool(os.environ.get("NEARWOOD_CHECK_TYPES"))  # set by the test suite

# A child that is forked while another thread compiles would wait for that thread for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_FLAGS)(function)
    dispatcher._cache = KernelCache(function)
    dispatcher.compile = interrupts.held_back()(dispatcher.compile)
    return cast(Function, dispatcher)


def typed_by(key: Callable[..., Hashable]) -> Callable[[Function], Any]:
    """Have a kernel choose its compiled form by `key(*arguments)`, which must settle their types.

    Numba would work out the type of every array in every tuple, which takes longer than a search.
    A key that misses a difference would have memory misread, so the tests check every call.
    """

    def decorate(dispatcher: Any) -> Any:
        forms: dict[Hashable, Callable[..., Any]] = {}

        @functools.wraps(dispatcher.py_func)
        def call(*arguments: Any) -> Any:
            kind = key(*arguments)
            if kind not in forms:
                forms[kind] = _compiled_for(dispatcher, arguments)
            return forms[kind](*arguments)

        call.forms = forms  # type: ignore[attr-defined]
        return call

    return decorate


def _compiled_for(dispatcher: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    signature = tuple(map(numba.typeof, arguments))
    compiled = dispatcher.compile(signature)

    def checked(*given: Any) -> Any:
        for at, (actual, trusted) in enumerate(
            zip(map(numba.typeof, given), signature, strict=True)
        ):
            if actual != trusted:
                raise AssertionError(
                    f"argument {at} of {dispatcher.__name__} is {actual}, "
                    f"but its key chose the form for {trusted}"
                )
        return compiled(*given)

    return checked if _CHECKS_TYPES else compiled


def inline(function: Function) -> Function:
    """Compile a function that only compiled code calls, into each of its callers."""
    return _offer(function, lambda *_: function, forceinline=True)


def subroutine(function: Function) -> Function:
    """Like `inline`, for a function that is too large to copy into each caller."""
    return _offer(function, lambda *_: function)


def method(declaration: Function) -> Function:
    """Declare `f(x, ...)` to mean `type(x).f(x, ...)`, for named tuples, at compile time.

    A class without that method gets the declaration's own body.
    This is what makes kernels generic. Passing compiled functions or closures would do the
    same, but those miss the disk cache in every new process.
    """

    def choose(receiver: Any, *_: Any) -> Any:
        return getattr(receiver.instance_class, declaration.__name__, declaration)

    return _offer(declaration, choose, forceinline=True)


def by_type(choose: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a function whose body sees its arguments' types and returns the code to run."""
    return _offer(choose, lambda *kinds: choose(*kinds), forceinline=True)


def _offer(function: Function, choose: Callable[..., Any], **flags: bool) -> Function:
    register = overload(function, strict=False, jit_options={**_INNER_FLAGS, **flags})
    register(functools.wraps(function)(choose))
    return function
