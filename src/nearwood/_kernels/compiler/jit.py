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
from numba.core.typing import templates
from numba.extending import overload

from ..._base import garbage
from . import interrupts, notice
from .cache import KernelCache
from .forms import Form, NotCompiledError
from .interpreter import estimate_seconds, interpreted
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

# About how long it takes to compile a kernel, and one of those that are `typed_by` a key.
_SECONDS_TO_COMPILE, _SECONDS_TO_COMPILE_A_SEARCH = 0.5, 3.0

_CHECKS_TYPES = bool(os.environ.get("NEARWOOD_CHECK_TYPES"))  # set by the test suite

# A child that is forked while another thread compiles would wait for that thread for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile a function that Python calls, once that pays. Until then, it runs as Python.

    Compiled, it releases the GIL and is cached on disk.
    """
    as_python = interpreted(function)
    if numba.config.DISABLE_JIT:
        return cast(Function, as_python)
    dispatcher = numba.njit(nogil=nogil, **_FLAGS)(function)
    dispatcher._cache = KernelCache(function)
    for around in (garbage.paused, notice.if_slow, interrupts.held_back):
        dispatcher.compile = around()(dispatcher.compile)
    waiting: dict[Hashable, Form] = {}

    def choose(*arguments: Any) -> Callable[..., Any]:
        signature = tuple(map(numba.typeof, arguments))
        if signature not in waiting:
            waiting[signature] = Form(dispatcher, signature, _SECONDS_TO_COMPILE)
        if waiting[signature].is_due(estimate_seconds(arguments)):
            return dispatcher.compile(signature)
        return functools.partial(waiting[signature].do_without, as_python)

    dispatcher._compile_for_args = choose  # what Numba asks when it has no form in memory
    return cast(Function, dispatcher)


def kernel_with_gil(function: Function) -> Function:
    """A kernel that handles `objects`. It cannot run as Python, so its caller compiles it."""
    return kernel(function, nogil=False)


def typed_by(key: Callable[..., Hashable]) -> Callable[[Function], Any]:
    """Have a kernel choose its compiled form by `key(*arguments)`, which must settle their types.

    Numba would work out the type of every array in every tuple, which takes longer than a search.
    A key that misses a difference would have memory misread, so the tests check every call.

    These kernels are the searches, for which a full scan is quicker than their source run as
    Python. So a form that is not yet due raises `NotCompiledError`.
    """

    def decorate(dispatcher: Any) -> Any:
        forms: dict[Hashable, Callable[..., Any]] = {}
        addresses: dict[Hashable, int] = {}  # of the same forms, for `call_at`
        if numba.config.DISABLE_JIT:
            dispatcher.addresses = addresses
            return dispatcher
        waiting: dict[Hashable, Form] = {}

        def compile_if_due(kind: Hashable, arguments: tuple[Any, ...]) -> Callable[..., Any]:
            if kind not in waiting:
                signature = tuple(map(numba.typeof, arguments))
                waiting[kind] = Form(dispatcher, signature, _SECONDS_TO_COMPILE_A_SEARCH)
            if not waiting[kind].is_due():
                raise NotCompiledError(waiting[kind])
            form = _compiled_for(dispatcher, waiting[kind].signature)
            addresses[kind] = address_of(dispatcher, waiting[kind].signature)
            return form

        @functools.wraps(dispatcher.py_func)
        def call(*arguments: Any) -> Any:
            kind = key(*arguments)
            if kind not in forms:
                forms[kind] = compile_if_due(kind, arguments)
            return forms[kind](*arguments)

        call.addresses = addresses  # type: ignore[attr-defined]
        return call

    return decorate


def address_of(dispatcher: Any, signature: tuple[Any, ...]) -> int:
    """Where the machine code of a form is, which must be in memory."""
    compiled = dispatcher.overloads[signature]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def _compiled_for(dispatcher: Any, signature: tuple[Any, ...]) -> Callable[..., Any]:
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
    """Compile a function that only kernels call, into each of its callers."""
    return _offer(function, lambda *_: function, forceinline=True)


def subroutine(function: Function) -> Function:
    """Like `inline`, for a function that is too large to copy into each caller."""
    return _offer(function, lambda *_: function)


def method(declaration: Function) -> Function:
    """Declare `f(x, ...)` to mean `type(x).f(x, ...)`, for named tuples, at no cost if compiled.

    A class without that method gets the declaration's own body.
    This is what makes kernels generic. Passing compiled functions or closures would do the
    same, but those miss the disk cache in every new process.
    """

    def choose(receiver: Any, *_: Any) -> Any:
        return getattr(receiver.instance_class, declaration.__name__, declaration)

    @functools.wraps(declaration)
    def call(receiver: Any, *arguments: Any) -> Any:
        return getattr(type(receiver), declaration.__name__, declaration)(receiver, *arguments)

    return cast(Function, _offer(call, choose, forceinline=True))


def by_type(choose: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a function whose body sees its first argument's type and returns the code to run."""

    @functools.wraps(choose)
    def call(first: Any, *rest: Any) -> Any:
        return choose(numba.typeof(first), *rest)(first, *rest)

    return _offer(call, lambda *kinds: choose(*kinds), forceinline=True)


def intrinsic_for(twin: Function, prefer_literal: bool = False) -> Callable[[Any], Function]:
    """Like Numba's `intrinsic`, but the result is `twin`, which is what Python code calls."""

    def register(definition: Any) -> Function:
        template = templates.make_intrinsic_template(
            twin, definition, twin.__name__, prefer_literal=prefer_literal
        )
        templates.infer_global(twin, numba.types.Function(templates.infer(template)))
        return twin

    return register


def _offer(function: Function, choose: Callable[..., Any], **flags: bool) -> Function:
    register = overload(function, strict=False, jit_options={**_INNER_FLAGS, **flags})
    register(functools.wraps(function)(choose))
    return function
