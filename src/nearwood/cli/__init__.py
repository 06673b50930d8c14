"""The `nearwood` command. Whatever goes wrong ends here, as one line and an exit status."""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence

from .messages import remark, silence

_EXTRAS = {
    **dict.fromkeys(("cyclopts", "ijson", "laspy", "lazrs", "lzf", "pyarrow"), "cli"),
    **dict.fromkeys(("pyproj", "python_calamine", "rich", "shapely", "xlsxwriter"), "cli"),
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
    except (ImportError, MemoryError, NotImplementedError, OSError, TypeError, ValueError) as error:
        remark(f"nearwood: {_describe(error)}")
        return 1
    return status


def _own_the_process() -> None:
    # Being terminated unwinds like Ctrl-C, so that a half-written file is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Imports make a great many objects and little garbage, so searching them is time lost.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Arrow imports pandas just to ask whether a list is a Series. Only Dask has any use for it.
    if not any(argument.startswith(("--scheduler", "warmup")) for argument in sys.argv):
        sys.meta_path.insert(0, _WithoutPandas())
    # Windows redirects output in a code page that lacks most characters. Tables are UTF-8 too.
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


class _WithoutPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the command line does without pandas", name=name)


def _describe(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        package = str(error.name).partition(".")[0]
        if extra := _EXTRAS.get(package):
            return f'{package} is missing; it comes with an extra: pip install ".[{extra}]"'
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).splitlines()) or type(error).__name__
