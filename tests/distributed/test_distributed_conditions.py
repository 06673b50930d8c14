"""`allowed`, `beyond` and `where` on a `DistributedKDTree`, against one `KDTree`."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import oracle
import pandas as pd
import pytest

from nearwood import Before, Different, KDTree, Same
from nearwood.distributed import DistributedKDTree, jobs


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="sync"):
        yield


def assert_same(lazy, expected):
    oracle.assert_same(dask.compute(*lazy), expected)


def draw(points, count, rng):
    """Keywords for one tree, and the same in chunks. Without a `count`, for `query_self`."""

    def lazy(array):
        is_lazy = np.ndim(array) and rng.random() < 0.8
        return da.from_array(array, chunks=int(rng.integers(40, 300))) if is_lazy else array

    plain, where = {}, []
    if rng.random() < 0.3:
        plain["allowed"] = rng.random(len(points)) < rng.choice([0.02, 0.7])
    if rng.random() < 0.4:
        plain["beyond"] = [0, 0.2 * rng.random(count or len(points))][rng.integers(2)]
    for kind in rng.choice([Same, Different, Before], rng.integers(1, 3)):
        keys = rng.integers(rng.choice([2, 30]), size=len(points))
        if rng.random() < 0.5:  # groups that are regions
            keys[np.argsort(points[:, 0])] = np.sort(keys)
        sides = [keys, rng.choice(keys, count if rng.random() < 0.8 else None)][: 1 + bool(count)]
        if kind is not Before and rng.random() < 0.5:
            sides = [side.astype(str) for side in sides]
        where.append((kind(*sides), kind(*map(lazy, sides))))
    chunked = {name: lazy(array) for name, array in plain.items()}
    return [{**own, "where": [two[at] for two in where]} for at, own in enumerate((plain, chunked))]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("metric", ["euclidean", "periodic", "geographic"])
def test_conditions_give_one_trees_answers(metric, seed, monkeypatch):
    monkeypatch.setattr(jobs, "TASK_BYTES", 20_000)
    rng = np.random.default_rng(seed)
    cloud = oracle.cloud_for(metric, ["uniform", "tenths", "duplicates"][seed % 3], 600, 2, rng)
    points, x, labels = cloud[:500], cloud[500:], rng.integers(3, size=500)
    one = KDTree(points, labels, **oracle.METRICS[metric])
    many = DistributedKDTree(
        da.from_array(points, chunks=(170, -1)),
        labels,
        partition_size=100,
        **oracle.METRICS[metric],
    )
    plain, lazy = draw(points, None, rng)
    assert_same(many.query_self(3, **lazy), one.query_self(3, **plain))
    plain, lazy = draw(points, len(x), rng)
    assert_same(many.query(da.from_array(x, chunks=(60, -1)), 4, **lazy), one.query(x, 4, **plain))
    r = one.query(x, 60).distances[:, -1]
    np.testing.assert_array_equal(many.count_radius(x, r, **lazy), one.count_radius(x, r, **plain))
    table, found = (
        many.query_radius(x, r, **lazy).compute(),
        one.query_radius(x, r, sort=True, **plain),
    )
    np.testing.assert_array_equal(table["index"], found.indices)
    votes = {"weights": "distance", "power": 3, "fill": -1}
    np.testing.assert_array_equal(
        many.classify(x, **votes, **lazy), one.classify(x, **votes, **plain)
    )


@pytest.fixture
def events(rng):
    frame = pd.DataFrame(rng.random((400, 2)), columns=["x", "y"])
    frame["name"] = ["a" * (1 + row // 50) for row in range(400)]
    frame["time"] = pd.to_datetime(rng.integers(50, size=400), unit="h", utc=True)
    return frame


def test_keys_from_columns_of_frames(events):
    lazy, one = dd.from_pandas(events, npartitions=3), KDTree(events[["x", "y"]])
    many = DistributedKDTree(lazy[["x", "y"]], partition_size=90)
    asked, tokyo = lazy.repartition(npartitions=2), events.time.dt.tz_convert("Asia/Tokyo")
    found = many.query(
        asked[["x", "y"]], 2, where=[Same(lazy.name, asked.name), Before(lazy.time, tokyo)]
    )
    where = [Same(events.name, events.name), Before(events.time, events.time)]
    assert_same(found, one.query(events[["x", "y"]], 2, where=where))
    where = Before(events.time, tokyo[7])
    assert_same(many.query([0, 0], 9, where=where), one.query([0, 0], 9, where=where))


def test_chunks_of_different_dtypes_are_not_rounded():
    parts = [np.array(["a"]), np.array(["ab", "a"])], [np.array([0.5]), 2**60 + np.array([1, 0])]
    many = DistributedKDTree([[0], [1], [2]], partition_size=2)
    for blocks, key, index in zip(parts, ["ab", 2**60], [1, 2], strict=True):
        lazy = [da.from_delayed(dask.delayed(part), part.shape, blocks[0].dtype) for part in blocks]
        assert many.query([0], where=Same(da.concatenate(lazy), key)).indices.compute() == [index]


@pytest.mark.parametrize("count", [0, 5])
@pytest.mark.parametrize("shape", [(), (0,), (2, 3)])
def test_any_number_of_points_and_shape_of_batch(count, shape, rng):
    points, keys = rng.random((count, 2)), rng.integers(2, size=count)
    x, wanted = rng.random((*shape, 2)), rng.integers(2, size=shape)
    found = DistributedKDTree(points, partition_size=2).query(
        x, 2, where=Different(keys, da.from_array(wanted)), beyond=0
    )
    assert_same(found, KDTree(points).query(x, 2, where=Different(keys, wanted), beyond=0))


def test_pieces_that_cannot_help_are_not_asked(rng):
    points, x = rng.random((40_000, 2)), rng.random((500, 2))
    many, is_left = DistributedKDTree(points, partition_size=1250), points[:, 0] < 0.4

    def visits(**conditions):
        return many.count_visits(x, **conditions).mean().compute()

    assert visits(where=Different(is_left, x[:, 0] < 0.4)) < 4
    assert visits(allowed=is_left) < 4
    assert visits(where=Before(points[:, 0], -1)) == visits(where=Same(is_left, 7)) == 1


def test_bad_conditions_are_named_at_the_call(events):
    lazy, x = dd.from_pandas(events, npartitions=3), np.zeros((2, 2))
    many, numbers = (
        DistributedKDTree(lazy[["x", "y"]], partition_size=90),
        da.arange(400.0, chunks=70),
    )
    falling = pd.Series(pd.Categorical([1, 2] * 200, [2, 1], ordered=True), events.index)
    for where, error, message in [
        (Same(numbers[1:], 1), ValueError, "point_keys has 399 entries for 400 points"),
        (Same([1, 2], 1), ValueError, r"point_keys must have the shape \(400,\)"),
        (Same(numbers, numbers), ValueError, "query_keys has 400 entries for 2 queries"),
        (Same(numbers), ValueError, "Same has no query keys"),
        (
            Same(da.where(numbers == 333, np.nan, 1), 1),
            ValueError,
            "point_keys: row 333 is missing",
        ),
        (Same(lazy.name, numbers[:2]), TypeError, "are text and Same's query_keys are numbers"),
        (Before(lazy.name, "a"), TypeError, "must be numbers or times"),
        (Before(dd.from_pandas(falling, 3), 1), TypeError, "pass their codes"),
        (Before(lazy.time, np.datetime64("2020")), TypeError, "are times with a zone and"),
        (Same(events.name[::-1], "a"), ValueError, "same index in different orders"),
        (Same(lazy.shuffle("name").name, "a"), ValueError, "come out of a shuffle"),
    ]:
        with pytest.raises(error, match=message):
            many.query(x, where=where)
    with pytest.raises(ValueError, match="beyond: row 0 is negative"):
        many.query_self(beyond=numbers - 1)
    with pytest.raises(TypeError, match="allowed must hold a boolean"):
        many.query(x, allowed=numbers)


def test_queries_keep_their_keys_through_a_shuffle(events):
    many = DistributedKDTree(events[["x", "y"]], partition_size=90)
    asked = dd.from_pandas(events, npartitions=3).shuffle("time")
    with pytest.warns(UserWarning, match="come out of a shuffle"):
        found = many.query(
            asked[["x", "y"]], where=Same(events.name, asked.name), beyond=asked.x * 0
        )
    where = Same(events.name, events.name)
    expected = KDTree(events[["x", "y"]]).query(events[["x", "y"]], where=where, beyond=0)
    np.testing.assert_array_equal(np.sort(found.indices.compute(), 0), np.sort(expected.indices, 0))
