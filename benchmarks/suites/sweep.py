"""Odd corners: tiny and huge batches, many dimensions, other metrics and degenerate shapes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

import nearwood

from .. import data
from ..data import Source
from ..harness import Case, Options, Race
from .nearest import build, query


def cases(options: Options) -> Iterator[Case]:
    if options.quick:
        return
    workers = options.workers
    sets = [("uniform", n, 3, m) for n in (10, 1000, 2_000_000) for m in (1, 100, 1_000_000)]
    sets += [("uniform", 30_000, d, 20_000 if d < 7 else 1000) for d in (1, 2, 5, 7, 12, 30)]
    sets += [
        (shape, 200_000, 3, 50_000)
        for shape in ("surface", "line", "grid", "duplicates", "outlier")
    ]
    for shape, n, d, m in sets:
        name = f"{shape} {d}-D {data.short(n)}, {data.short(m)} asked"
        source = partial(data.synthetic, shape, n, d, m)
        if m > 1 and m < 1_000_000:
            yield Case(
                "build" if n >= 1000 else "tiny build", name, partial(build, source, workers)
            )
        for k in (1, 3, 30, 300):
            if k < n:
                group = f"k={k}" if n >= 1000 and m > 1 else "tiny query"
                yield Case(group, f"{name}, k={k}", partial(query, source, k, workers))
    for shape, d in (("clustered", 3), ("uniform", 6)):
        source = partial(data.synthetic, shape, 200_000, d, 60_000 // d)
        for p in (1, 1.5, 3, np.inf):
            for k in (1, 10):
                yield Case(
                    "metrics",
                    f"{shape} {d}-D, p={p}, k={k}",
                    partial(_minkowski, source, p, k, workers),
                )
        yield Case("metrics", f"{shape} {d}-D, cosine, k=10", partial(_cosine, source, workers))


def _minkowski(source: Source, p: float, k: int, workers: int) -> Race:
    points, x = source()
    ours, theirs = (
        nearwood.KDTree(points, metric=nearwood.Minkowski(p), workers=workers),
        cKDTree(points),
    )
    peers = {"SciPy": lambda: theirs.query(x, k, p=p, workers=workers)[0]}
    if p == 1:
        import flannrust

        flann = flannrust.KDTree(points, metric="l1")
        peers["flannrust"] = lambda: flann.query(x, k, workers=workers)[0]
    return Race(lambda: ours.query(x, k).distances, peers, _check)


def _cosine(source: Source, workers: int) -> Race:
    def unit(rows: data.Array) -> data.Array:
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    points, x = source()
    ours, theirs = nearwood.KDTree(points, metric="cosine", workers=workers), cKDTree(unit(points))
    peers = {
        "SciPy on unit vectors": lambda: theirs.query(unit(x), 10, workers=workers)[0] ** 2 / 2
    }
    return Race(lambda: ours.query(x, 10).distances, peers, _check)


def _check(ours: data.Array, name: str, theirs: data.Array) -> None:
    np.testing.assert_allclose(ours.ravel(), theirs.ravel(), rtol=1e-9, err_msg=name)
