"""`DistributedKDTree` against `KDTree`, on Dask's local scheduler."""

import pickle
import pickletools

import dask
import dask.array as da
import dask.dataframe as dd
import merges
import numpy as np
import oracle
import pandas as pd
import pytest
from dask.core import get_deps

import nearwood
from nearwood import KDTree
from nearwood._base import pickles
from nearwood.distributed import DistributedKDTree, exchange, jobs, pieces, search
from nearwood.distributed.exchange import Mail, Parcel
from nearwood.distributed.graph import Graph, call


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="sync"):
        yield


def chunked(array, rows):
    return da.from_array(array, chunks=(rows, *array.shape[1:]))


def of_unknown_sizes(array, rows):
    lazy = chunked(array, rows)
    chunks = ((np.nan,) * lazy.npartitions, *lazy.chunks[1:])
    return lazy.map_blocks(np.asarray, chunks=chunks, dtype=array.dtype)


def both(points, values=None, size=100, **options):
    many = DistributedKDTree(chunked(points, 170), values, partition_size=size, **options)
    return many, KDTree(points, values, **options)


def assert_same(lazy, expected):
    assert all(isinstance(part, da.Array) for part in lazy)
    assert [part.shape for part in lazy] == [part.shape for part in expected]
    oracle.assert_same(dask.compute(*lazy), expected)


def assert_same_matches(frame, matches):
    table = frame.compute()
    assert list(table.columns) == ["query", "index", "distance"]
    expected = np.arange(len(matches)).repeat(matches.counts), matches.indices, matches.distances
    for name, column in zip(table.columns, expected, strict=True):
        np.testing.assert_array_equal(table[name].to_numpy(), column, strict=True)


@pytest.mark.parametrize("shape", ["uniform", "tenths", "duplicates", "offset", "geometric"])
@pytest.mark.parametrize("metric", oracle.METRICS)
def test_answers_equal_one_trees(metric, shape, rng):
    cloud = oracle.cloud_for(metric, shape, 600, 3, rng)
    x = np.vstack([cloud[500:], oracle.cloud_for(metric, "uniform", 40, 3, rng)])
    many, one = both(cloud[:500], size=75, **oracle.METRICS[metric])
    expected = one.query(x, 7)
    assert_same(many.query(chunked(x, 80), 7), expected)
    assert_same(many.query_self(3), one.query_self(3))
    radii = expected.distances[:, -1]  # each lies exactly on a point
    np.testing.assert_array_equal(many.count_radius(x, radii), one.count_radius(x, radii))
    assert_same_matches(many.query_radius(x, radii), one.query_radius(x, radii, sort=True))


def test_answers_equal_a_full_scan(rng):
    points, x = oracle.cloud("grid", 700, 2, rng), rng.integers(0, 15, (200, 2)) / 2
    for k in (1, 150):
        found = both(points)[0].query(x, k)
        assert_same(found, oracle.nearest(oracle.norms(x, points), k))


def test_row_numbers_of_64_bits(monkeypatch, rng):
    monkeypatch.setattr(pieces, "_NARROW_ROWS", 0)
    points = rng.random((500, 3))
    many, one = both(points)
    assert_same(many.query_self(9, max_distance=0.15), one.query_self(9, max_distance=0.15))
    assert_same_matches(many.query_radius(points, 0.1), one.query_radius(points, 0.1, sort=True))


def test_float32_points_are_asked_in_float64(rng):
    many, one = both((5e6 + 30 * rng.random((600, 2))).astype(np.float32))
    x = 5e6 + 30 * rng.random((100, 2))
    assert_same(many.query(x, 4), one.query(x, 4))
    assert_same(many.query_self(2), one.query_self(2))


@pytest.mark.parametrize("count", [0, 1, 5])
def test_fewer_points_than_k(count, rng):
    points, x = rng.random((count, 3)), rng.random((4, 3))
    many, one = DistributedKDTree(points, partition_size=1), KDTree(points)
    assert len(many) == count
    assert_same(many.query(x, 8), one.query(x, 8))
    assert_same(many.query_self(8), one.query_self(8))
    assert_same_matches(many.query_radius(x, np.inf), one.query_radius(x, np.inf, sort=True))


@pytest.mark.parametrize("shape", [(3,), (0, 3), (4, 5, 3)])
def test_batches_of_any_shape(shape, rng):
    many, one = both(rng.random((400, 3)))
    x = rng.random(shape)
    radii = rng.random(shape[:-1])
    for given, r in ((x, radii), (da.from_array(x, chunks=2), da.from_array(radii))):
        assert_same(many.query(given, 2), one.query(x, 2))
        counts = many.count_radius(given, r).compute()
        np.testing.assert_array_equal(counts, one.count_radius(x, radii), strict=True)


def test_max_distance(rng):
    many, one = both(rng.random((500, 3)))
    x, limits = rng.random((90, 3)), 0.2 * rng.random(90)
    assert_same(many.query(x, 5, max_distance=0.1), one.query(x, 5, max_distance=0.1))
    expected = one.query(x, 5, max_distance=limits)
    assert_same(many.query(chunked(x, 40), 5, max_distance=chunked(limits, 25)), expected)
    assert_same(many.query_self(3, max_distance=0.1), one.query_self(3, max_distance=0.1))


def test_unknown_empty_and_split_chunks(rng):
    points, x, labels = rng.random((500, 3)), rng.random((90, 3)), rng.integers(4, size=500)
    lazy = da.from_array(points, chunks=((0, 200, 0, 300, 0), (2, 1)))
    one = KDTree(points, labels)
    for given in (lazy, of_unknown_sizes(points, 130)):
        many = DistributedKDTree(given, of_unknown_sizes(labels, 77), partition_size=100)
        assert_same(many.query(of_unknown_sizes(x, 40), 3), one.query(x, 3))
        assert_same(many.query_self(2), one.query_self(2))
        np.testing.assert_array_equal(many.classify(lazy), one.classify(points))


def test_parquet(tmp_path, rng):
    table = pd.DataFrame(rng.random((500, 2)), columns=["x", "y"])
    table["kind"] = rng.choice(["oak", "ash", "007"], 500)
    dd.from_pandas(table, npartitions=3).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    many = DistributedKDTree(frame[["x", "y"]], frame["kind"], partition_size=100)
    one = KDTree(table[["x", "y"]], table["kind"])
    assert_same(many.query(frame[["x", "y"]].to_dask_array(), 3), one.query(table[["x", "y"]], 3))
    votes = many.classify(frame[["x", "y"]]).compute()
    assert votes.tolist() == one.classify(table[["x", "y"]]).tolist()
    with pytest.raises(ValueError, match=r"x has the columns \['y', 'x'\]"):
        many.query(frame[["y", "x"]])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_classify(weights, rng):
    points, x = oracle.cloud("grid", 500, 3, rng), rng.integers(0, 18, (200, 3)) / 2
    many, one = both(points, rng.choice(["a", "bb", "c"], 500))
    for options in ({}, {"max_distance": 1, "fill": "nobody"}, {"max_distance": 1, "fill": None}):
        votes = many.classify(chunked(x, 70), 4, weights=weights, **options)
        expected = one.classify(x, 4, weights=weights, **options)
        np.testing.assert_array_equal(votes.compute(), expected, strict=True)
        assert votes.dtype == expected.dtype


def test_classify_names_global_rows(rng):
    points, labels = rng.random((500, 2)), np.ones(500)
    labels[333] = np.nan
    many, x = both(points, labels)[0], points[:100].copy()
    with pytest.raises(ValueError, match="values: row 333 is missing"):
        many.classify(chunked(points, 99), 1).compute()
    x[77] = 9
    with pytest.raises(ValueError, match="x: row 77 has no neighbour"):
        many.classify(chunked(x, 30), 1, max_distance=1).compute()


@pytest.mark.parametrize("lazy", [chunked, of_unknown_sizes, lambda array, _: array])
@pytest.mark.parametrize(
    ("metric", "bad"), [("euclidean", np.nan), ("cosine", 0), ("geographic", 120)]
)
def test_the_first_bad_row_is_named_as_on_one_machine(lazy, metric, bad, rng):
    good = rng.random((500, 2))
    spoiled = good.copy()
    spoiled[[321, 450, 499]] = bad
    many, one = both(good, metric=metric)
    for ours, theirs in (
        (lambda x: DistributedKDTree(x, metric=metric), lambda x: KDTree(x, metric=metric)),
        (lambda x: many.query(x).indices.compute(), one.query),
    ):
        with pytest.raises(ValueError, match="row 321") as expected:
            theirs(spoiled)
        with pytest.raises(ValueError, match="row 321") as raised:
            ours(lazy(spoiled, 100))
        assert str(raised.value) == str(expected.value)


def test_bad_arguments(rng):
    points = rng.random((300, 3))
    many, radii = both(points)[0], np.where(np.arange(300) == 250, -1, 0.1)
    for message, attempt in {
        r"shape \(n, d\)": lambda: DistributedKDTree(da.ones(5)),
        "real numbers": lambda: DistributedKDTree(da.ones((5, 2), dtype=complex)),
        "partition_size must be at least 1": lambda: both(points, size=0),
        "built-in": lambda: DistributedKDTree(points, metric=nearwood.Monotone(max)),
        "values has 7 entries for 300": lambda: DistributedKDTree(points, da.ones(7)),
        "one label for each point": lambda: DistributedKDTree(points, points),
        "have 3 dimensions": lambda: many.query(da.ones((5, 2))),
        "k must be at least 1": lambda: many.query(points, 0),
        "none to predict from": lambda: many.classify(points),
        "r must not be negative": lambda: many.count_radius(points, -1),
        "r has 7 entries for 300": lambda: many.count_radius(points, da.ones(7)),
        "r: row 250": lambda: many.count_radius(chunked(points, 99), chunked(radii, 70)).compute(),
    }.items():
        with pytest.raises((ValueError, TypeError), match=message):
            attempt()


def test_chunks_that_change_their_length_are_refused(rng):
    lengths = iter([100, 90])
    block = dask.delayed(lambda: rng.random((next(lengths), 2)))()
    with pytest.raises(ValueError, match="has 90 rows, not 100"):
        DistributedKDTree(da.from_delayed(block, (np.nan, 2), float))


def reordered_each_time(array, rows, rng):
    """A Dask array whose blocks keep their lengths, but not the order of their rows."""
    return chunked(array, rows).map_blocks(rng.permutation, meta=array[:0])


@pytest.mark.parametrize("unsteady", ["points", "values", "both"])
def test_points_or_values_in_a_changing_order_are_refused(unsteady, rng):
    table = np.column_stack([rng.random((400, 2)), np.arange(400)])
    steady, changing = chunked(table, 100), reordered_each_time(table, 100, rng)
    points = (steady if unsteady == "values" else changing)[:, :2]
    values = (steady if unsteady == "points" else changing)[:, 2]
    with pytest.raises(ValueError, match=r"another order.*persist"):
        DistributedKDTree(points, values)


def test_text_labels_in_a_changing_order_are_refused(rng):
    names = np.array([f"tree {at}" for at in range(100)], object)
    with pytest.raises(ValueError, match=r"values: .*another order"):
        DistributedKDTree(rng.random((100, 2)), reordered_each_time(names, 50, rng))


def test_queries_or_radii_in_a_changing_order_are_refused(monkeypatch, rng):
    many, x, radii = both(rng.random((300, 2)))[0], rng.random((200, 2)), rng.random(200)
    with pytest.raises(ValueError, match=r"x: .*another order"):
        many.count_radius(reordered_each_time(x, 50, rng), radii).compute()
    with pytest.raises(ValueError, match=r"r: .*another order"):
        many.count_radius(x, reordered_each_time(radii, 50, rng)).compute()
    monkeypatch.setattr(jobs, "TASK_BYTES", 5000)
    with pytest.raises(ValueError, match=r"x: .*another order"):
        many.query(reordered_each_time(x, 50, rng)).indices.compute()


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
@pytest.mark.parametrize("method", ["disk", "tasks"])
def test_a_merge_keeps_points_with_values_and_queries_with_radii(method, scheduler, rng):
    with dask.config.set({"scheduler": scheduler, "dataframe.shuffle.method": method}):
        merges.check(rng)


def test_columns_of_different_shuffles_are_refused(rng):
    table, merged = merges.example(rng)
    for points, values in (
        (merged[["x", "y"]], table["label"]),
        (table[["x", "y"]].to_numpy(), merged["label"]),
        (merged[["x", "y"]].to_dask_array(), merged["label"].to_dask_array()),
        (merged.sort_values("x")[["x", "y"]], merged["label"]),
    ):
        with pytest.raises(ValueError, match=r"not come out of the same shuffle.*persist"):
            DistributedKDTree(points, values)


@pytest.mark.filterwarnings("error")
def test_a_persisted_merge_gives_its_own_row_numbers(rng):
    kept = merges.example(rng)[1].persist()
    many, table = DistributedKDTree(kept[["x", "y"]], kept["label"]), kept.compute()
    assert many.query(table[["x", "y"]]).indices.compute().ravel().tolist() == list(range(600))
    assert many.classify(kept[["x", "y"]], 1).compute().tolist() == table["label"].tolist()


@pytest.mark.parametrize(("left", "right"), [(0, 0), (3, 0), (0, 4), (3, 4)])
def test_indexes_in_different_orders_are_refused(left, right, rng):
    def parted(data, count):
        return dd.from_pandas(data, npartitions=count, sort=False) if count else data

    table = pd.DataFrame({"x": rng.random(60), "label": np.arange(60.0)})
    points, labels = parted(table.sort_values("x")[["x"]], left), parted(table["label"], right)
    with pytest.raises(ValueError, match="same index in different orders"):
        DistributedKDTree(points, labels)
    many = DistributedKDTree(parted(table[["x"]], left), labels)
    assert many.classify(table[["x"]], 1).compute().tolist() == list(range(60))
    with pytest.raises(ValueError, match="same index in different orders"):
        many.count_radius(points, labels)


def test_degrees_are_not_taken_for_lengths(rng):
    table = pd.DataFrame(80 * rng.random((200, 2)), columns=["ra", "dec"])
    frame = dd.from_pandas(table, npartitions=2)
    with pytest.raises(ValueError, match='metric="sky"'):
        DistributedKDTree(frame)
    with pytest.raises(ValueError, match='metric="geographic"'):
        DistributedKDTree(table.to_numpy()).query(frame.rename(columns={"ra": "lat", "dec": "lon"}))
    for metric in ("sky", "euclidean"):
        many = DistributedKDTree(frame, metric=metric, partition_size=50)
        assert_same(many.query(frame, 3), KDTree(table, metric=metric).query(table, 3))


def test_large_labels_beside_a_null_stay_whole():
    table = pd.DataFrame({"x": [0.0, 1, 2], "id": pd.array([2**60 + 1, None, 7], "Int64")})
    frame = dd.from_pandas(table, chunksize=2)
    votes = DistributedKDTree(frame[["x"]], frame["id"]).classify([[0], [2]], 1)
    assert votes.compute().tolist() == [2**60 + 1, 7]


def test_only_a_whole_set_can_be_too_tiny(rng):
    points = 1e-140 * rng.random((500, 2))
    with pytest.raises(ValueError, match="every coordinate is below 1e-130"):
        both(points)
    points[-1] = 1
    many, one = both(points)
    assert_same(many.query_self(3), one.query_self(3))


def test_the_tree_owns_its_data(rng):
    points = rng.random((400, 2))
    many, one = DistributedKDTree(points, partition_size=100), KDTree(points)
    x = points.copy()
    found, expected = many.query(x, 2), one.query(x, 2)
    points[:], x[:] = 0, 0
    assert_same(many.query_self(2), one.query_self(2))
    assert_same(found, expected)


def test_a_small_query_computes_nothing_until_asked(rng):
    reads = []
    x = da.ones((10, 2)).map_blocks(lambda block: reads.append(1) or block, meta=np.empty((0, 0)))
    found = both(rng.random((300, 2)))[0].query(x)
    assert not reads
    found.indices.compute()
    assert reads == [1]


def test_the_default_scheduler(rng):
    points = rng.random((2000, 3))
    with dask.config.set(scheduler=None):
        many, one = both(points, size=500)
        assert_same(many.query_self(3), one.query_self(3))


@pytest.mark.parametrize("shape", ["clustered", "line", "duplicates", "geometric", "identical"])
def test_pieces_are_balanced(shape, rng):
    points = np.ones((90_000, 3)) if shape == "identical" else oracle.cloud(shape, 90_000, 3, rng)
    sizes = DistributedKDTree(chunked(points, 20_000), partition_size=10_000).partition_sizes
    assert sizes.sum() == 90_000
    assert 8_500 < sizes.min() <= sizes.max() < 11_500


def test_few_pieces_are_visited(rng):
    many = DistributedKDTree(rng.random((200_000, 3)), partition_size=25_000)
    assert 1 < many.count_visits(rng.random((5000, 3)), 10).mean().compute() < 1.3
    equal = DistributedKDTree(np.ones((5000, 3)), partition_size=500)
    assert equal.count_visits(rng.random((100, 3)), 10).max().compute() == 1


@pytest.mark.parametrize("where", [0.2, 50])
def test_crowded_queries_do_not_gather_in_one_task(where, monkeypatch, rng):
    monkeypatch.setattr(jobs, "TASK_BYTES", 100_000)
    batch, sizes = search.as_batch, []
    monkeypatch.setattr(search, "as_batch", lambda mail: sizes.append(mail) or batch(mail))
    many, one = both(rng.random((2000, 3)), rng.integers(3, size=2000), size=500)
    x = where + 0.001 * rng.random((10_000, 3))
    assert_same(many.query(da.from_array(x), 3), one.query(x, 3))
    assert max(sum(map(len, mail.column(0))) for mail in sizes) < 2500
    np.testing.assert_array_equal(many.classify(x, 3), one.classify(x, 3))
    radii = 0.1 * rng.random(len(x))
    assert_same_matches(many.query_radius(x, radii), one.query_radius(x, radii, sort=True))


@pytest.mark.parametrize(("senders", "receivers"), [(1, 1), (1, 30), (30, 1), (7, 11), (28, 27)])
def test_every_parcel_arrives_through_any_number_of_stages(senders, receivers, monkeypatch):
    monkeypatch.setattr(exchange, "FAN_OUT", 3)
    graph = Graph()
    mail = ([Parcel(at, to, ()) for to in range(receivers)] for at in range(senders))
    outboxes = graph.step("send", ((call(Mail, parcels),) for parcels in mail))
    arrived = graph.compute(exchange.exchange(graph, outboxes, receivers))
    assert [inbox.parcels for inbox in arrived] == [
        [Parcel(at, to, ()) for at in range(senders)] for to in range(receivers)
    ]


def test_the_graph_is_staged(rng):
    points = rng.random((10_000, 2))
    many = DistributedKDTree(chunked(points, 100), partition_size=100)
    found = many.query(chunked(points, 100), 3)
    assert_same(found, KDTree(points).query(points, 3))
    graph = Graph()
    exchange.exchange(graph, graph.step("send", [(list,)] * 1000), 1000)
    assert len(graph.tasks) < 1000 * 1000 / 10
    assert max(len(keys) for links in get_deps(graph.tasks) for keys in links.values()) <= 32


def test_a_pickle_in_the_first_releases_form_opens(rng):
    """A real one would hold Dask's own objects, and so tie this test to Dask's version."""
    points = rng.random((500, 2))
    tree = DistributedKDTree(points, np.arange(500) % 3, partition_size=100)
    metric, cuts, boxes, rows = atlas = tree._forest.atlas
    with_divisions = type(atlas)(metric, cuts, np.tile(boxes, (2, 1)), np.tile(rows, 2))
    old = {**vars(tree), "_forest": tree._forest._replace(atlas=with_divisions)}
    old["_values"] = tree._values.blocks
    del old["_is_metric_assumed"]
    opened = object.__new__(DistributedKDTree)
    opened.__setstate__(pickle.loads(pickle.dumps(old)))
    opened = pickle.loads(pickle.dumps(opened))
    assert (opened.classify(points, 1).compute() == np.arange(500) % 3).all()


@pytest.mark.parametrize("values", [None, np.arange(500) % 3])
def test_a_pickle_is_versioned_and_names_only_public_classes(values, monkeypatch, rng):
    many, one = both(rng.random((500, 2)), values, period=1)
    many.note = "mine"
    data = pickle.dumps(many, 2)
    named = {word for code, word, _ in pickletools.genops(data) if code.name == "GLOBAL"}
    assert {word for word in named if word.startswith(("nearwood", "dask"))} == {
        "nearwood KDTree",
        "nearwood.metrics Periodic",
        "nearwood.distributed DistributedKDTree",
    }
    opened = pickle.loads(data)
    assert (opened.note, repr(opened)) == ("mine", repr(many))
    assert_same(opened.query_self(3), one.query_self(3))
    if values is not None:
        np.testing.assert_array_equal(opened.classify([[0, 0]]), one.classify([[0, 0]]))
    monkeypatch.setattr(pickles, "FORMAT_VERSION", 2)
    with pytest.raises(ValueError, match="upgrade nearwood"):
        pickle.loads(pickle.dumps(many))
