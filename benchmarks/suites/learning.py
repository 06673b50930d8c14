"""Classification from start to finish, and choosing k, against scikit-learn."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.neighbors
from sklearn.model_selection import GridSearchCV, KFold

import nearwood
import nearwood.neighbors

from .. import data
from ..data import Array
from ..harness import Case, Options, Race

_K, _K_MAX = 5, 30
_LABELLED = ("lidar_ign", "table_skin", "geo_cities", "table_pendigits")
_MOST_FOR_BRUTE_FORCE = 20_000  # training rows; with more it is far behind the trees


def cases(options: Options) -> Iterator[Case]:
    count = 20_000 if options.quick else 200_000
    sources = {f"made up, {d}-D": partial(_made_up, count // (1 + d // 4), d) for d in (3, 8)}
    for name, path in data.real_sets(options.data).items():
        if name in _LABELLED:
            sources[name] = partial(_real, path, count if options.quick else None)
    for name, source in sources.items():
        yield Case("fit + predict", name, partial(_fit_and_predict, source, options.workers))
    for name in ("made up, 3-D", "table_pendigits")[: 1 if options.quick else 2]:
        if name in sources:
            race = partial(_choose_k, sources[name], count // 10, options.workers)
            yield Case(f"score_k({_K_MAX})", name, race)


def _made_up(count: int, dimensions: int) -> tuple[Array, Array]:
    points, noise = data.synthetic("uniform", count, dimensions, count)
    return points, (3 * points[:, :2] + noise[:, :2] / 2).astype(int) @ [1, 4]


def _real(path: Path, most: int | None) -> tuple[Array, Array]:
    with np.load(path) as file:
        step = 1 + len(file["labels"]) // most if most else 1
        return file["points"][::step].astype(np.float64), file["labels"][::step]


def _fit_and_predict(source: data.Source, workers: int) -> Race:
    """Even rows train and odd rows are predicted."""
    points, labels = source()
    X, y, x = points[::2].copy(), labels[::2].copy(), points[1::2].copy()

    def predict(module: Any, **more: Any) -> Array:
        return module.KNeighborsClassifier(_K, n_jobs=workers, **more).fit(X, y).predict(x)

    def check(ours: Array, name: str, theirs: Array) -> None:
        # They may differ only where the last neighbour is tied, or nearly, with the next.
        last, next_ = nearwood.KDTree(X).query(x[ours != theirs], _K + 1).distances[:, -2:].T
        rounding = 1e-14 * np.square(X).sum(axis=1).max() if "brute" in name else 1e-12 * next_**2
        assert (next_**2 - last**2 <= rounding).all(), name

    algorithms = ["kd_tree"]
    if len(X) <= _MOST_FOR_BRUTE_FORCE:
        algorithms += ["ball_tree", "brute"]
    peers = {
        f"scikit-learn {algorithm}": partial(predict, sklearn.neighbors, algorithm=algorithm)
        for algorithm in algorithms
    }
    return Race(partial(predict, nearwood.neighbors), peers, check)


def _choose_k(source: data.Source, most: int, workers: int) -> Race:
    X, y = (array[:most] for array in source())

    def search() -> Array:
        grid, folds = {"n_neighbors": range(1, _K_MAX + 1)}, KFold(5, shuffle=True, random_state=0)
        model = sklearn.neighbors.KNeighborsClassifier()
        found = GridSearchCV(model, grid, cv=folds, n_jobs=workers, refit=False).fit(X, y)
        return found.cv_results_["mean_test_score"]

    def check(ours: Array, name: str, theirs: Array) -> None:
        # Two estimates of one curve: five folds train on a fifth less, and break ties otherwise.
        np.testing.assert_allclose(ours, theirs, atol=0.05, err_msg=name)

    peers = {"GridSearchCV, 5 folds": search}
    return Race(lambda: nearwood.KDTree(X, y, workers=workers).score_k(_K_MAX), peers, check, 1)
