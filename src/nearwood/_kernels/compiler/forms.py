"""When to compile a *form*: a kernel, for arguments of certain types.

A form that is in memory or on disk is always used. Any other is compiled once the work done without
it, with the job at hand, would take longer than compiling. Whatever jobs come, that wastes at most
the time of one compilation.
"""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

# One entry for each reason to compile now. It is not per thread, since a job's workers need it too.
_demands: list[None] = [None] if os.environ.get("NEARWOOD_COMPILE") == "always" else []


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Compile whatever this block needs, however small its jobs are."""
    _demands.append(None)
    try:
        yield
    finally:
        _demands.pop()


class Form:
    """A form that is not in memory. It would take about `seconds` to compile."""

    def __init__(self, dispatcher: Any, signature: tuple[Any, ...], seconds: float) -> None:
        self.signature, self._seconds_left = signature, seconds
        self._is_on_disk = dispatcher._cache.holds(signature, dispatcher.targetctx)

    def is_due(self, job_seconds: float = 0.0) -> bool:
        """Whether to load or compile it now, rather than spend so long on a job without it."""
        return bool(_demands) or self._is_on_disk or job_seconds >= self._seconds_left

    def do_without(self, job: Callable[..., Any], *arguments: Any) -> Any:
        """Run a job that stands in for this form, and count its time against it."""
        start = time.thread_time()
        try:
            return job(*arguments)
        finally:
            self._seconds_left -= time.thread_time() - start


class NotCompiledError(Exception):
    """A form is not yet due, and has done nothing. Do without it, or call again in `compiling`."""

    def __init__(self, form: Form) -> None:
        self.form = form
