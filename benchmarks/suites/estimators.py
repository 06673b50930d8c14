"""The rest of `nearwood.neighbors`, and small tables, against scikit-learn's quickest algorithm."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import sklearn.neighbors

import nearwood.neighbors

from .. import data
from ..data import Array
from ..harness import Case, Options, Race

_K = 5
_TREES = ("kd_tree", "ball_tree")
_MOST_FOR_BRUTE_FORCE = 20_000  # training rows; with more it is far behind the trees
_DENSITY_QUERIES = 1000  # scikit-learn takes up to a millisecond for each

# A job takes the module to import from, and for scikit-learn an algorithm.
Job = Callable[..., Array]


def cases(options: Options) -> Iterator[Case]:
    count = 20_000 if options.quick else 100_000
    sources = {
        f"gaussian {d}-D": partial(data.synthetic, "gaussian", count // (d // 2), d, count // d)
        for d in (3, 6)
    }
    for name, path in data.real_sets(options.data).items():
        sources[name] = partial(_thinned, partial(data.real, path), count)
    for name, source in sources.items():
        yield Case("LocalOutlierFactor", name, partial(_outliers, source, options.workers))
    for name, source in sources.items():
        for rtol in (0, 1e-4):
            yield Case(f"KernelDensity, rtol={rtol:g}", name, partial(_density, source, rtol))
    for name, source in sources.items():
        yield Case("KDTree.query", name, partial(_query, source, "KDTree", "euclidean"))
    for name, source in sources.items():
        yield Case("Mahalanobis", name, partial(_mahalanobis, source, options.workers))
    places = {"uniform": lambda: [160 * x - 80 for x in data.synthetic("uniform", count, 2, count)]}
    places |= {name: source for name, source in sources.items() if name.startswith("geo")}
    for name, source in places.items():
        in_radians = partial(_in_radians, source)
        yield Case("BallTree.query", name, partial(_query, in_radians, "BallTree", "haversine"))
    for rows, d in ((150, 4), (150, 64), (150, 784), (1000, 13), (1000, 200), (5000, 30)):
        for p in (1, 2, 3):
            yield Case("small fit + predict", f"{rows} × {d}, p={p}", partial(_small, rows, d, p))


def _thinned(source: data.Source, most: int) -> tuple[Array, Array]:
    X, x = (rows[:: -(-len(rows) // most)].copy() for rows in source())
    return X, x


def _in_radians(source: data.Source) -> tuple[Array, Array]:
    X, x = map(np.radians, source())
    return X, x


def _race(job: Job, algorithms: tuple[str, ...], **tolerances: float) -> Race:
    def check(ours: Array, name: str, theirs: Array) -> None:
        np.testing.assert_allclose(ours, theirs, err_msg=name, **tolerances)

    peers = {
        f"scikit-learn {algorithm}": partial(job, sklearn.neighbors, algorithm=algorithm)
        for algorithm in algorithms
    }
    return Race(partial(job, nearwood.neighbors), peers, check)


def _outliers(source: data.Source, workers: int) -> Race:
    X = source()[0]
    # Tied neighbours would be chosen differently, and copies make the factor meaningless.
    X = X + np.random.default_rng(0).normal(size=X.shape) * X.std(axis=0) / 1000

    def job(module: Any, **more: Any) -> Array:
        return module.LocalOutlierFactor(n_jobs=workers, **more).fit(X).negative_outlier_factor_

    has_brute_force = len(X) <= _MOST_FOR_BRUTE_FORCE and X.shape[1] > 3
    return _race(job, ("kd_tree", "brute")[: 1 + has_brute_force], rtol=1e-6)


def _density(source: data.Source, rtol: float) -> Race:
    X, x = source()
    x, bandwidth = x[:: len(x) // _DENSITY_QUERIES], X.std(axis=0).mean() * len(X) ** -0.2

    def job(module: Any, **more: Any) -> Array:
        model = module.KernelDensity(bandwidth=bandwidth, rtol=rtol, **more)
        densities = np.exp(model.fit(X).score_samples(x))
        return densities / densities.max()

    return _race(job, _TREES, rtol=4 * rtol, atol=1e-8)


def _query(source: data.Source, kind: str, metric: str) -> Race:
    X, x = source()
    ours, theirs = (
        getattr(module, kind)(X, metric=metric)
        for module in (nearwood.neighbors, sklearn.neighbors)
    )

    def check(ours: Any, name: str, theirs: Any) -> None:
        np.testing.assert_allclose(ours[0], theirs[0], atol=1e-12, err_msg=name)

    return Race(partial(ours.query, x, _K), {"scikit-learn": partial(theirs.query, x, _K)}, check)


def _mahalanobis(source: data.Source, workers: int) -> Race:
    X, x = _thinned(source, _MOST_FOR_BRUTE_FORCE)
    metric = {"metric": "mahalanobis", "metric_params": {"VI": np.linalg.inv(np.cov(X.T))}}

    def job(module: Any, **more: Any) -> Array:
        finder = module.NearestNeighbors(n_neighbors=_K, n_jobs=workers, **metric, **more)
        return finder.fit(X).kneighbors(x)[0]

    return _race(job, ("ball_tree", "brute")[: 1 + (X.shape[1] > 8)], atol=1e-8)


def _small(rows: int, d: int, p: int) -> Race:
    """A fold of a cross-validation: a quarter as many queries as training rows."""
    X, x = data.synthetic("gaussian", rows, d, rows // 4)

    def job(module: Any, **more: Any) -> Array:
        return module.KNeighborsClassifier(_K, p=p, **more).fit(X, X[:, 0] > 0).predict(x)

    return _race(job, (*_TREES, "brute"))
