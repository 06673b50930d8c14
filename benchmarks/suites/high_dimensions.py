"""Exact neighbours in Gaussian data, where no tree prunes, beside the matrix-product libraries."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import nearwood

from .. import data
from ..harness import Case, Options, Race

_K = 10


def cases(options: Options) -> Iterator[Case]:
    yield Case("BLAS", "kernels in use", _blas_kernels)
    for d in (64,) if options.quick else (16, 32, 64, 128, 784):
        name = f"{d}-D 50k, 2k asked"
        yield Case("query", name, partial(_race, d, options.workers, False))
        yield Case("build and query", name, partial(_race, d, options.workers, True))


def _blas_kernels() -> str:
    import faiss  # noqa: F401
    import sklearn.neighbors  # noqa: F401
    from threadpoolctl import threadpool_info

    found = (library for library in threadpool_info() if library["user_api"] == "blas")
    return ", ".join(f"{library['prefix']}: {library.get('architecture')}" for library in found)


def _race(d: int, workers: int, with_build: bool) -> Race:
    import faiss
    from sklearn.neighbors import NearestNeighbors

    points, x = data.synthetic("gaussian", 50_000, d, 2000, "float32")

    def flat_index() -> Any:
        index = faiss.IndexFlatL2(d)
        index.add(points)
        return index

    def contender(build: Any, ask: Any) -> Any:
        return (lambda: ask(build())) if with_build else partial(ask, build())

    peers = {
        "faiss": contender(flat_index, lambda index: np.sqrt(index.search(x, _K)[0])),
        "scikit-learn": contender(
            lambda: NearestNeighbors(algorithm="brute").fit(points),
            lambda model: model.kneighbors(x, _K)[0],
        ),
    }
    ours = contender(
        lambda: nearwood.KDTree(points, workers=workers), lambda tree: tree.query(x, _K).distances
    )
    return Race(
        ours, peers, lambda a, name, b: np.testing.assert_allclose(a, b, rtol=1e-4, err_msg=name)
    )
