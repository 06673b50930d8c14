"""How the files in data/0.1.0 were made, and what is asked of them.

Release 0.1.0 (commit 114a9d3) ran this as `python -c "import released; released.write()"`.
Every later release must open those files, so never write them again.
"""

import json
import math
import pickle
from fractions import Fraction
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import nearwood
from nearwood import KDTree, neighbors, spatial

FOLDER = Path(__file__).parent / "data" / "0.1.0"
SAVED = ("midpoint", "cycle", "float32", "periodic", "cosine")


class Grove(KDTree):
    pass


class Named(spatial.KDTree):
    pass


def cloud(count):
    number = np.arange(count)
    return np.column_stack([number * 37 % 151 - 75.25, number * 59 % 157 * 0.5])


X = cloud(3) + np.array([0.31, 0.17])


def trees():
    few, many = cloud(70), cloud(300)
    for metric in ("manhattan", "chebyshev", "cosine", "geographic"):
        yield metric, KDTree(few, metric=metric)
    yield "minkowski", KDTree(few, metric=nearwood.Minkowski(3))
    yield "periodic", KDTree(few, period=[100, math.inf])
    yield "function", KDTree(few, metric=math.dist)
    yield "monotone", KDTree(few, metric=nearwood.Monotone(math.dist))
    yield "midpoint", KDTree(many)
    yield "cycle", KDTree(many, split="cycle")
    yield "variance", KDTree(few, split="variance", leaf_size=3)
    yield "float32", KDTree(many.astype(np.float32))
    yield "in-place", KDTree(few.copy(), np.arange(70), in_place=True)
    yield "empty", KDTree(few[:0], np.empty(0, np.int16))
    changed = KDTree(many, np.arange(300) % 7)
    changed.insert(X + 1, [7, 8, 9])
    changed.remove([1, 150, 301])
    changed.update(2, (0, 0))
    yield "changed", changed
    frame = pd.DataFrame(few[:4], columns=["lat", "lon"])
    grove = Grove(frame, [{"a": 1}, (1, 2), None, Fraction(1, 3)], workers=2)
    grove.metadata["seen"], grove.name = {1}, "grove"
    yield "objects", grove


def drop_ins():
    for kind in (spatial.KDTree, spatial.cKDTree):
        yield f"scipy-{kind.__name__}", kind(cloud(30))
        answers(used := kind(cloud(30), boxsize=[0, 100]))
        yield f"scipy-{kind.__name__}-used", used
    named = Named(cloud(30))
    named.name = "named"
    yield "scipy-subclass", named


def estimators():
    points, y = cloud(30), np.arange(30) % 3
    for name in neighbors.__all__:
        options = {"radius": 40} if name.startswith("Radius") else {}
        yield name, getattr(neighbors, name)(**options).fit(points, y)
    for metric in ("cosine", "canberra"):  # scikit-learn searches with the second
        model = neighbors.KNeighborsClassifier(metric=metric, algorithm="brute")
        yield f"classifier-{metric}", model.fit(points, y, sample_weight=1 + y)
    yield "unfitted", neighbors.NearestNeighbors(n_neighbors=2)


def results():
    tree = KDTree(cloud(7), split="cycle")
    yield "Neighbors", tree.query(X, 2)
    yield "Matches", tree.query_radius(X, 50, sort=True)
    yield "Pairs", tree.pairs(50)
    yield "Explanation", tree.explain(X[0])
    yield "Lookup", tree.points
    yield "metrics", [tree.metric for _, tree in trees()][:9]


def everything():
    return {**dict(trees()), **dict(drop_ins()), **dict(estimators()), **dict(results())}


def answers(item):
    """What an object tells, as lists of numbers and text."""
    return [np.asarray(part).tolist() for part in _ask(item)]


def _ask(item):
    if isinstance(item, KDTree):
        found = item.query(X, 3)
        settings = (item, item.columns, item.period, item.leaf_size, item.next_index, item.metadata)
        values = item.values and item.values[found.indices].tolist()
        told = repr((*settings, values, item.points.dtype, getattr(item, "name", None)))
        return [*found, item.count_radius(X, 20), item.indices.sum(), item.points[:].sum(), told]
    if isinstance(item, spatial.cKDTree):
        shown = [item.tree.children, item.tree.greater.children, item.size, item.indices.sum()]
        name = getattr(item, "name", "")
        return [*item.query(X, 2), *item.query(X, p=1), item.mins, item.data[0], shown, name]
    if hasattr(item, "n_samples_fit_"):
        graph = getattr(item, "kneighbors_graph", None) or item.radius_neighbors_graph
        predicted = item.predict(X) if hasattr(item, "predict") else []
        return [graph(X, mode="distance").sum(), predicted]
    if isinstance(item, nearwood.Matches):
        return [item.indices, item.distances, item.counts, item.index_limit]
    if isinstance(item, list):
        return [metric(X[0], X[1]) for metric in item]
    return item if isinstance(item, tuple) else [str(item)]


def write():
    FOLDER.mkdir()
    made = everything()
    for name, item in made.items():
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(item))
    (FOLDER / "variance.protocol-0").write_bytes(pickle.dumps(made["variance"], 0))
    joblib.dump({name: made[name] for name in ("changed", "periodic")}, FOLDER / "trees.joblib")
    for name in SAVED:
        made[name].save(FOLDER / f"{name}.tree")
    lines = [f'"{name}": {json.dumps(answers(item))}' for name, item in made.items()]
    (FOLDER / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
