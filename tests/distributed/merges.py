"""A merged frame, whose rows Dask orders anew each time, for tests with and without a client."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from nearwood import KDTree
from nearwood.distributed import DistributedKDTree


def example(rng):
    """A table, and a Dask frame with the same rows. Each point has a label of its own."""
    table = pd.DataFrame(rng.random((600, 3)), columns=["x", "y", "r"])
    table = table.assign(label=np.arange(600), group=rng.integers(40, size=600))
    groups = dd.from_pandas(pd.DataFrame({"group": np.arange(40), "w": 1}), npartitions=5)
    return table, dd.from_pandas(table, npartitions=6).merge(groups, on="group", broadcast=False)


def check(rng):
    table, merged = example(rng)
    points = table[["x", "y"]]
    with pytest.warns(UserWarning, match="points: the rows come out of a shuffle"):
        many = DistributedKDTree(merged[["x", "y"]], merged["label"], partition_size=150)
    assert many.classify(points, 1).compute().tolist() == table["label"].tolist()

    rows = many.query(points).indices.compute().ravel()
    others = KDTree(points).query_self().indices.ravel()
    assert many.query_self().indices.compute().ravel()[rows].tolist() == rows[others].tolist()

    with pytest.warns(UserWarning, match="x: the rows come out of a shuffle"):
        counts = many.count_radius(merged[["x", "y"]], merged["r"])
    assert sorted(counts.compute()) == sorted(KDTree(points).count_radius(points, table["r"]))

    for lone in (merged[["x", "y"]], merged[["x", "y"]].to_dask_array()):
        with pytest.warns(UserWarning, match="shuffle"):
            distances = DistributedKDTree(lone).query(points).distances
        assert not distances.compute().any()
