"""Showing that long work is going on."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

from .messages import printable

_PATIENCE = 1.0  # seconds before a bar appears


@contextlib.contextmanager
def bar(
    doing: str, rows: int | None = None, *, prints: bool = False
) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each number of rows done. Only a terminal shows the bar.

    If the work `prints` its results to a terminal too, a bar would overwrite them.
    """
    if not sys.stderr.isatty() or (prints and sys.stdout.isatty()):
        yield lambda done: None
        return
    from rich import console, progress

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = display.add_task(printable(doing), total=rows or None)
    timer = threading.Timer(_PATIENCE, display.start)
    timer.start()
    try:
        yield lambda done: display.advance(task, done)
    finally:
        timer.cancel()
        timer.join()
        if display.live.is_started:
            display.stop()
