"""Prints, as a pickle, the answers to every kind of search and how many kernels were compiled."""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
from numba.core import event

import nearwood

sys.path.insert(0, str(Path(__file__).parents[1]))
import oracle

METRICS = {
    **oracle.METRICS,
    "fractional": {"metric": nearwood.Minkowski(2.5)},
    "periodic manhattan": {"metric": "manhattan", "period": [0.7, np.inf, 2.0]},
}


def in_order(matches):
    row = np.arange(len(matches)).repeat(matches.counts)
    order = np.lexsort((matches.indices, row))
    lengths = [] if matches.distances is None else [matches.distances[order]]
    return matches.offsets, matches.indices[order], *lengths


def pairs_in_order(pairs):
    order = np.lexsort((pairs[1], pairs[0]))
    return [column[order] for column in pairs]


def shape_of(tree):
    static = tree._snapshot.segments[0].static
    nodes = static.nodes
    return static.ids, *(nodes[name] for name in nodes.dtype.names), *static.fans, [static.copies]


def searches(tree, other, x):
    reach = tree.query(x, 6).distances[:, -1]  # exactly a point's distance, and often a tie
    r = float(np.median(reach))
    yield "nearest", tree.query(x)
    yield "k nearest", tree.query(x, 7)
    yield "more than there are", tree.query(x[:2], 200)
    yield "bounded", tree.query(x, 9, max_distance=reach)
    yield "allowed", tree.query(x, 3, allowed=np.arange(tree.indices.max() + 1) % 3 > 0)
    yield "others", tree.query_self(3)
    yield "count", [tree.count_radius(x, reach)]
    yield "within", in_order(tree.query_radius(x, reach))
    found = tree.query_radius(x, reach, sort=True)
    yield "sorted", (found.indices, found.distances)
    yield "by index", [tree.query_radius(x, r, sort=True, distances=False).indices]
    yield "box", in_order(tree.query_box(np.minimum(x[1:], x[:-1]), np.maximum(x[1:], x[:-1])))
    yield "pairs", pairs_in_order(tree.pairs(r, distances=True))
    yield "pairs between", pairs_in_order(tree.pairs(r, other, distances=True))
    yield "pair counts", [tree.count_pairs(np.sort(reach)), tree.count_pairs(r, other)]
    yield "votes", [tree.classify(x, 5), tree.classify(x, 4, weights="distance")]
    yield "metric", [tree.metric(x[:, None], x)]


def answers(metric):
    rng, dtypes = np.random.default_rng(0), [np.float64] + [np.float32] * (metric == "euclidean")
    for dtype in dtypes:
        for shape in ("uniform", "tenths", "duplicates"):
            points = oracle.cloud_for(metric, shape, 170, 3, rng).astype(dtype)
            x, labels = points[150:], np.arange(170) % 4
            tree = nearwood.KDTree(points[:140], labels[:140], **METRICS[metric])
            other = nearwood.KDTree(x, **METRICS[metric])
            yield f"{shape} {dtype} shape", shape_of(tree)
            if shape == "tenths":
                tree.insert(points[140:150], labels[140:150])
                tree.remove([0, 17, 141])
            for name, answer in searches(tree, other, x):
                yield f"{shape} {dtype} {name}", answer
    for split in ("midpoint", "cycle", "variance") if metric == "euclidean" else ():
        tree = nearwood.KDTree(oracle.cloud("tenths", 70, 3, rng), split=split)
        yield f"{split} shape", shape_of(tree)
        yield f"{split} explained", [str(tree.explain([0.3, 0.4, 0.5], 2))]
        with tempfile.TemporaryDirectory() as folder:
            tree.save(Path(folder, "tree"))
            yield f"{split} loaded", nearwood.load(Path(folder, "tree"), mmap=False).query_self(2)


if __name__ == "__main__":
    with event.install_recorder("numba:compile") as compilations:
        found = {name: [*map(np.array, parts)] for name, parts in answers(sys.argv[1])}
    pickle.dump((found, len(compilations.buffer)), sys.stdout.buffer)
