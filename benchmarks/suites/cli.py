"""The command line, from start to exit, beside the script that it replaces."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .. import data, harness
from ..harness import Case, Options, Race

_NEARWOOD = [sys.executable, "-m", "nearwood"]
_SCRIPT = """
import sys
import pandas as pd
from scipy.spatial import KDTree

stored, asked, output, workers = sys.argv[1:]
tree = KDTree(pd.read_csv(stored).to_numpy(), balanced_tree=False, compact_nodes=False)
distances, indices = tree.query(pd.read_csv(asked).to_numpy(), workers=int(workers))
found = {"query": range(len(indices)), "rank": 1, "index": indices, "distance": distances}
pd.DataFrame(found).to_csv(output, index=False)
"""
# A child's peak starts from its parent's, so a small parent does the asking.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def cases(options: Options) -> Iterator[Case]:
    count = 1_000_000
    size = data.short(count)
    with tempfile.TemporaryDirectory(prefix="nearwood-") as name:
        folder = Path(name)
        for rows in (count,) if options.quick else (100, 170_000, count):
            yield Case(
                "file to file",
                f"{rows:,} × {rows:,} 3-D CSV rows, k=1",
                functools.partial(_file_to_file, folder, rows, options),
            )
        yield Case("start", "--help", _help)
        if not options.quick and sys.platform != "win32":
            yield Case(
                "peak memory",
                f"{size} rows, {size} and {data.short(10 * count)} queries",
                lambda: _peaks(folder, count, options),
            )


def _run(*arguments: object) -> bytes:
    return subprocess.run(list(map(str, arguments)), check=True, capture_output=True).stdout


def _table(path: Path, count: int, seed: int) -> Path:
    import pyarrow as pa
    from pyarrow import csv

    path = path.with_stem(f"{path.stem}-{count}")
    if not path.exists():
        columns = np.random.default_rng(seed).random((3, count))
        csv.write_csv(pa.table(list(columns), names=["x", "y", "z"]), path)
    return path


def _query(stored: Path, asked: Path, output: Path, options: Options) -> list[object]:
    return [*_NEARWOOD, "query", stored, asked, "-k", 1, "-o", output, "--workers", options.workers]


def _file_to_file(folder: Path, count: int, options: Options) -> Race:
    stored, asked = _table(folder / "data.csv", count, 0), _table(folder / "asked.csv", count, 1)
    ours, theirs = folder / "ours.csv", folder / "theirs.csv"

    def check(*_: object) -> None:
        found, expected = (np.loadtxt(path, delimiter=",", skiprows=1) for path in (ours, theirs))
        np.testing.assert_array_equal(found[:, :3], expected[:, :3])
        np.testing.assert_allclose(found[:, 3], expected[:, 3], atol=1e-14)  # pandas reads loosely

    script = [sys.executable, "-c", _SCRIPT, stored, asked, theirs, options.workers]
    return Race(
        lambda: _run(*_query(stored, asked, ours, options)),
        {"pandas + SciPy": lambda: _run(*script)},
        check,
        rounds=1 if options.quick else 3,
    )


def _help() -> str:
    return harness.duration(
        min(harness.seconds(lambda: _run(*_NEARWOOD, "--help")) for _ in range(5))
    )


def _peaks(folder: Path, count: int, options: Options) -> str:
    stored, peaks = _table(folder / "data.csv", count, 0), []
    _run(
        *_query(stored, _table(folder / "few.csv", 100, 1), folder / "ours.csv", options)
    )  # compiles
    for name, queries in (("asked.csv", count), ("more.csv", 10 * count)):
        command = _query(stored, _table(folder / name, queries, 1), folder / "ours.csv", options)
        peak = int(_run(sys.executable, "-c", _PEAK, *command))
        peaks.append(f"{peak >> (20 if sys.platform == 'darwin' else 10)} MiB")
    return " and ".join(peaks)
