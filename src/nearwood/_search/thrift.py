"""Answering by a full scan for as long as that is quicker than compiling the search."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from .._kernels.compiler.forms import NotCompiledError, compiling

Answer = TypeVar("Answer")

# A scan that lists its matches takes up to this many times longer than one that counts them.
SLOWNESS_OF_LISTING = 4


def compiled_or_scanned(
    compiled: Callable[..., Answer], scan: Callable[..., Answer], seconds: Callable[..., float]
) -> Callable[..., Answer]:
    """All three take the same arguments. `seconds` estimates the time of the scan.

    Only the compiled search knows which forms it needs, so it is always tried first.
    """

    def search(*arguments: Any) -> Answer:
        try:
            return compiled(*arguments)
        except NotCompiledError as error:
            form = error.form
        if not form.is_due(seconds(*arguments)):
            return form.do_without(scan, *arguments)
        with compiling():
            return compiled(*arguments)

    return scan if numba.config.DISABLE_JIT else search
