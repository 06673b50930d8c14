"""The `nearwood` command. Whatever goes wrong ends here, as one line and an exit status."""

import atexit
import gc
import signal
import sys
from collections.abc import Sequence

from .messages import remark, silence

_EXTRAS = {
    **dict.fromkeys(("cyclopts", "duckdb", "laspy", "pyarrow", "rich", "trimesh"), "cli"),
    "matplotlib": "plot",
    "dask": "dask",
    "distributed": "dask",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, by default the one in `sys.argv`, and return its exit status."""
    if arguments is None:
        _own_the_process()
    try:
        from .app import run

        status = run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        silence(sys.stdout)
        return 0
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (ImportError, MemoryError, OSError, TypeError, ValueError) as error:
        remark(f"nearwood: {_describe(error)}")
        return 1
    return status


def _own_the_process() -> None:
    # Being terminated unwinds like Ctrl-C, so that a half-written file is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Imports make a great many objects and little garbage, so searching them is time lost.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _describe(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        package = str(error.name).partition(".")[0]
        if extra := _EXTRAS.get(package):
            return f'{package} is missing; it comes with an extra: pip install ".[{extra}]"'
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines()) or type(error).__name__
