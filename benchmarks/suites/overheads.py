"""Two threads, the textbook trees, and memory."""

import tracemalloc
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

import nearwood

from .. import data
from ..harness import Case, Options, Race

_MILLION = partial(data.synthetic, "uniform", 1_000_000, 3, 1_000_000)


def cases(options: Options) -> Iterator[Case]:
    for split in ("cycle", "variance"):
        yield Case("textbook build", f"{split}, 3-D 1M", partial(_textbook, split, options.workers))
    for k in (0, 1, 10):
        yield Case("two threads", f"k={k}" if k else "build", partial(_two_threads, k))
    for name, settings in (("default", {}), ("in_place", {"in_place": True})):
        yield Case("memory over input", f"{name}, 3-D 1M", partial(_memory, settings))


def _same(ours: Any, name: str, theirs: Any) -> None:
    np.testing.assert_allclose(np.ravel(ours[0]), np.ravel(theirs[0]), rtol=1e-12, err_msg=name)


def _same_trees(ours: Any, name: str, theirs: Any) -> None:
    x = _MILLION()[1][:100]
    _same(ours.query(x), name, theirs.query(x))


def _textbook(split: str, workers: int) -> Race:
    points = _MILLION()[0]
    ours = partial(nearwood.KDTree, points, split=split, workers=workers)
    return Race(ours, {"SciPy": partial(cKDTree, points)}, _same_trees)


def _two_threads(k: int) -> Race:
    points, x = _MILLION()
    call = partial(nearwood.KDTree(points).query, x, k) if k else partial(nearwood.KDTree, points)
    return Race(
        partial(call, workers=2),
        {"one thread": partial(call, workers=1)},
        _same if k else _same_trees,
        rounds=7,
    )


def _memory(settings: dict[str, Any]) -> str:
    points = _MILLION()[0].copy()
    nearwood.KDTree(points[:100], **settings)
    tracemalloc.start()
    tree = nearwood.KDTree(points, **settings)
    kept, peak = (size / points.nbytes for size in tracemalloc.get_traced_memory())
    tracemalloc.stop()
    del tree
    return f"{kept:.2f}× kept, {peak:.2f}× at the peak"
