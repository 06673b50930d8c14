"""How each call's time grows with ten and a hundred times the points, on heavy-tailed clusters.

There are as many queries as points, and each finds about as many neighbours at every size, so the
time should grow about as the points do. The tree is built beforehand, unless the job builds one.
"""

import copy
import functools
import itertools
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import nearwood
from nearwood import Before, Different, KDTree, Same, neighbors, spatial

from .. import data
from ..harness import Case, Options, duration, seconds


class _Scene:
    def __init__(self, count: int, workers: int) -> None:
        rng = np.random.default_rng(count)
        self.keys = rng.integers(40, size=count)
        centres = 8 * np.random.default_rng(0).normal(size=(40, 3))
        self.points, self.x = centres[self.keys] + rng.standard_t(4, (2, count, 3)) * [1, 1, 0.3]
        self.times, self.labels = rng.random(count), rng.integers(5, size=count)
        self.tree = KDTree(self.points, self.labels, workers=workers)
        self.r = float(np.median(self.tree.query(self.x[:2000], 6).distances[:, -1]))
        self.tenth, self.workers = np.arange(0, count, 10), workers
        self.scipy = spatial.KDTree(self.points)
        self.frames = [pd.DataFrame(rows, columns=list("xyz")) for rows in (self.x, self.points)]

    def fitted(self, kind: type, *arguments: Any) -> Any:
        return kind(*arguments, n_jobs=self.workers).fit(self.points, self.labels)


def _changed(scene: _Scene, change: str, *arguments: Any) -> Any:
    getattr(twin := copy.copy(scene.tree), change)(*arguments)
    return twin.query(scene.x[scene.tenth])


def _neighbor_list(scene: _Scene) -> Any:
    cell = np.array([[1, 0, 0], [0.4, 1, 0], [0, 0.2, 1]]) * len(scene.points) ** (1 / 3)
    return nearwood.neighbor_list(scene.points * 1000, 1.5, cell, workers=scene.workers)


_JOBS: dict[str, Callable[[_Scene], Any]] = {
    "build": lambda s: KDTree(s.points, workers=s.workers),
    "build, textbook": lambda s: KDTree(s.points, split="cycle", workers=s.workers),
    "nearest": lambda s: s.tree.nearest(s.x),
    "query": lambda s: s.tree.query(s.x, 8),
    "query, allowed": lambda s: s.tree.query(s.x, 3, allowed=s.labels == 0),
    "query, beyond": lambda s: s.tree.query(s.x, 3, beyond=s.r),
    "query, Same": lambda s: s.tree.query(s.x, 3, where=Same(s.labels, s.labels)),
    "query_self": lambda s: s.tree.query_self(8),
    "query_self, Different": lambda s: s.tree.query_self(3, where=Different(s.keys)),
    "query_self, Before": lambda s: s.tree.query_self(3, where=Before(s.times)),
    "query_radius": lambda s: s.tree.query_radius(s.x, s.r),
    "iter_radius": lambda s: sum(len(part) for _, part in s.tree.iter_radius(s.x, s.r)),
    "count_radius": lambda s: s.tree.count_radius(s.x, s.r),
    "query_box": lambda s: s.tree.query_box(s.x - s.r, s.x + s.r),
    "pairs": lambda s: s.tree.pairs(s.r),
    "count_pairs": lambda s: s.tree.count_pairs(s.r * np.linspace(0.2, 2, 10)),
    "match": lambda s: s.tree.match(s.x[s.tenth]),
    "classify": lambda s: s.tree.classify(s.x, 5),
    "regress": lambda s: s.tree.regress(s.x, 5, weights="distance"),
    "score_k": lambda s: s.tree.score_k(10),
    "clusters": lambda s: s.tree.clusters(s.r, 5),
    "thin": lambda s: s.tree.thin(s.r),
    "farthest": lambda s: s.tree.farthest(len(s.points) // 100),
    "local_shape": lambda s: s.tree.local_shape(12),
    "density": lambda s: s.tree.density(s.x[s.tenth], s.r, rtol=1e-4),
    "neighbor_list": _neighbor_list,
    "insert": lambda s: _changed(s, "insert", s.x[s.tenth], s.labels[s.tenth]),
    "remove": lambda s: _changed(s, "remove", s.tenth),
    "update": lambda s: _changed(s, "update", s.tenth, s.x[s.tenth]),
    "pickle": lambda s: pickle.loads(pickle.dumps(s.tree)),
    "join": lambda s: nearwood.join(*s.frames, list("xyz"), k=2, workers=s.workers),
    "spatial query": lambda s: s.scipy.query(s.x, 8, workers=s.workers),
    "spatial query_ball_point": lambda s: s.scipy.query_ball_point(s.x, s.r, workers=s.workers),
    "spatial sparse_distance_matrix": lambda s: s.scipy.sparse_distance_matrix(
        s.scipy, s.r, output_type="coo_matrix"
    ),
    "KNeighborsClassifier": lambda s: s.fitted(neighbors.KNeighborsClassifier).predict_proba(s.x),
    "LocalOutlierFactor": lambda s: s.fitted(neighbors.LocalOutlierFactor, 8),
    "radius_neighbors_graph": lambda s: neighbors.radius_neighbors_graph(
        s.points, s.r, n_jobs=s.workers
    ),
}


def cases(options: Options) -> Iterator[Case]:
    counts = (20_000, 200_000) if options.quick else (20_000, 200_000, 2_000_000)
    scenes = functools.cache(lambda: [_Scene(count, options.workers) for count in counts])
    for name, job in _JOBS.items():
        sizes = ", ".join(map(data.short, counts))
        yield Case(name, sizes, lambda job=job: _growth(job, scenes()))


def _growth(job: Callable[[_Scene], Any], scenes: list[_Scene]) -> str:
    times = [min(seconds(functools.partial(job, scene)) for _ in range(2)) for scene in scenes]
    factors = (f"{after / before:.0f}" for before, after in itertools.pairwise(times))
    return f"{duration(times[0])}, then {' and '.join(factors)} times as long"
