"""Loading a saved tree, with all its checks and a warm page cache, against building it again."""

import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import nearwood

from .. import data
from ..harness import Case, Options, Race


def cases(options: Options) -> Iterator[Case]:
    count = 10**6 if options.quick else 10**7
    race = functools.partial(_load, count, options.workers)
    yield Case("load", f"uniform 3-D, {data.short(count)}", race)


def _load(count: int, workers: int) -> Race:
    points, x = data.synthetic("uniform", count, 3, 1000)
    folder = tempfile.TemporaryDirectory()  # lasts as long as `load`, which refers to it

    def build() -> nearwood.KDTree:
        return nearwood.KDTree(points, workers=workers)

    def load() -> nearwood.KDTree:
        return nearwood.load(Path(folder.name, "tree"), workers=workers)

    def check(loaded: nearwood.KDTree, _: str, built: nearwood.KDTree) -> None:
        np.testing.assert_array_equal(loaded.query(x, 5), built.query(x, 5))

    build().save(Path(folder.name, "tree"))
    return Race(load, {"nearwood's own build": build}, check)
