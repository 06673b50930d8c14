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
_READ = """
import sys
import numpy as np
import pandas as pd

rows, workers = pd.read_csv(sys.argv[1], float_precision="round_trip"), int(sys.argv[3])
points = rows.to_numpy()
"""
_WRITE = "\nrows.to_csv(sys.argv[2], index=False)"
# For each command: the column to compare, the peer, and the middle of the peer's script.
_COMMANDS = {
    "cluster --radius 0.012": (
        "cluster",
        "pandas + scikit-learn",
        """
from sklearn.cluster import DBSCAN
rows["cluster"] = DBSCAN(0.012, min_samples=1, n_jobs=workers).fit_predict(points)""",
    ),
    "shape -k 16": (
        "planarity",
        "pandas + SciPy",
        """
from scipy.spatial import KDTree
near = points[KDTree(points).query(points, 16, workers=workers)[1]]
near -= near.mean(axis=1, keepdims=True)
values, vectors = np.linalg.eigh(near.transpose(0, 2, 1) @ near)
rows[["nx", "ny", "nz"]] = vectors[:, :, 0]
low, middle, high = values.T
rows["linearity"], rows["planarity"] = (high - middle) / high, (middle - low) / high
rows["sphericity"], rows["curvature"] = low / high, low / (low + middle + high)""",
    ),
    "thin --spacing 0.03": (
        "x",
        "pandas + SciPy",
        """
from scipy.spatial import KDTree
tree, is_free, kept = KDTree(points), np.ones(len(points), bool), []
for row in range(len(points)):
    if is_free[row]:
        kept.append(row)
        is_free[tree.query_ball_point(points[row], 0.03)] = False
rows = rows.take(kept)""",
    ),
}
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
        for command in _COMMANDS:
            race = functools.partial(_rewriting, folder, command, options)
            yield Case("file to file", f"{command}, 170k 3-D CSV rows", race)
        yield Case("start", "--help", _help)
        if not options.quick and sys.platform != "win32":
            yield Case(
                "peak memory",
                f"{size} rows, {size} and {data.short(10 * count)} queries",
                lambda: _peaks(folder, count, options),
            )


def _run(*arguments: object) -> bytes:
    return subprocess.run(list(map(str, arguments)), check=True, capture_output=True).stdout


def _table(folder: Path, count: int, seed: int) -> Path:
    import pyarrow as pa
    from pyarrow import csv

    path = folder / f"{count}-{seed}.csv"
    if not path.exists():
        columns = np.random.default_rng(seed).random((3, count))
        csv.write_csv(pa.table(list(columns), names=["x", "y", "z"]), path)
    return path


def _query(stored: Path, asked: Path, output: Path, options: Options) -> list[object]:
    return [*_NEARWOOD, "query", stored, asked, "-k", 1, "-o", output, "--workers", options.workers]


def _file_to_file(folder: Path, count: int, options: Options) -> Race:
    stored, asked = (_table(folder, count, seed) for seed in (0, 1))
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


def _rewriting(folder: Path, command: str, options: Options) -> Race:
    import pandas as pd

    column, peer, middle = _COMMANDS[command]
    given, ours, theirs = _table(folder, 170_000, 0), folder / "ours.csv", folder / "theirs.csv"
    line = [*_NEARWOOD, *command.split(), given, "-o", ours, "--workers", options.workers]
    script = [sys.executable, "-c", _READ + middle + _WRITE, given, theirs, options.workers]

    def check(*_: object) -> None:
        np.testing.assert_allclose(*(pd.read_csv(own)[column] for own in (ours, theirs)), atol=1e-9)

    return Race(lambda: _run(*line), {peer: lambda: _run(*script)}, check, rounds=1)


def _help() -> str:
    return harness.duration(
        min(harness.seconds(lambda: _run(*_NEARWOOD, "--help")) for _ in range(5))
    )


def _peaks(folder: Path, count: int, options: Options) -> str:
    stored, peaks = _table(folder, count, 0), []
    _run(*_query(stored, _table(folder, 100, 1), folder / "ours.csv", options))  # compiles
    for queries in (count, 10 * count):
        command = _query(stored, _table(folder, queries, 1), folder / "ours.csv", options)
        peak = int(_run(sys.executable, "-c", _PEAK, *command))
        peaks.append(f"{peak >> (20 if sys.platform == 'darwin' else 10)} MiB")
    return " and ".join(peaks)
