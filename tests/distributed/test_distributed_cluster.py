"""`DistributedKDTree` and --scheduler on a real cluster of two worker processes."""

import contextlib
import gc
import logging
import os
import pickle
import socket
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import merges
import numpy as np
import oracle
import pandas as pd
import psutil
import pyarrow as pa
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from pyarrow import parquet

from nearwood import Different, KDTree
from nearwood.cli import batches, main, pipeline, shards
from nearwood.cli.tables import table as tables
from nearwood.distributed import DistributedKDTree, jobs


@contextlib.contextmanager
def two_workers(spill, **environment):
    with (
        dask.config.set({"temporary-directory": str(spill)}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=None,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # None would leave the HTTP port on every interface
            scheduler_kwargs={"dashboard": False},
            env=environment,
            silence_logs=logging.CRITICAL,
        ) as started,
    ):
        yield started


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with two_workers(tmp_path_factory.mktemp("spill")) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=60)
        yield connected


def test_every_listener_is_on_loopback(client):
    pids = [os.getpid(), *client.run(os.getpid).values()]
    sockets = [one for pid in pids for one in psutil.Process(pid).net_connections()]
    assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_a_pickled_tree_keeps_its_pieces_on_the_cluster_and_takes_keys(client, rng):
    points, keys = rng.random((20_000, 2)), rng.choice(["oak", "ash", "elm"], 20_000)
    tree = DistributedKDTree(da.from_array(points, (6000, 2)), partition_size=5000)
    data = pickle.dumps(tree)
    assert len(data) < points.nbytes / 2
    found = pickle.loads(data).query_self(2, where=Different(da.from_array(keys, 7000)))
    oracle.assert_same(dask.compute(*found), KDTree(points).query_self(2, where=Different(keys)))


def test_workers_that_compile_together_leave_a_sound_cache(tmp_path, rng):
    points = rng.random((20_000, 3))
    expected = KDTree(points).query(points[:3000], 5)

    def check():
        tree = DistributedKDTree(da.from_array(points, (2500, 3)), partition_size=2500)
        oracle.assert_same(dask.compute(*tree.query(points[:3000], 5)), expected)
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.kernel")}

    with two_workers(tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) as cold, Client(cold) as client:
        written = check()
        client.restart()
        assert written
        assert check() == written  # a kernel that failed to load would have been written again


def test_pieces_are_spread_and_every_search_agrees(client, rng):
    points, x = oracle.cloud("tenths", 8000, 3, rng), rng.random((500, 3))
    labels = rng.choice(["a", "b", "c"], 8000)
    lazy = da.from_array(points, (1000, 3)).persist()
    many, one = DistributedKDTree(lazy, labels, partition_size=500), KDTree(points, labels)
    assert len({at for held in client.who_has(many._forest.pieces).values() for at in held}) == 2
    oracle.assert_same(dask.compute(*many.query_self(3)), one.query_self(3))
    np.testing.assert_array_equal(many.classify(x), one.classify(x))
    matches = one.query_radius(x, 0.1, sort=True)
    np.testing.assert_array_equal(many.count_radius(x, 0.1), matches.counts)
    np.testing.assert_array_equal(many.query_radius(x, 0.1)["index"].compute(), matches.indices)


def test_a_merge_keeps_points_with_values_and_queries_with_radii(client, rng):
    merges.check(rng)


def test_lost_pieces_are_not_rebuilt_from_rows_in_another_order(client, tmp_path, rng):
    points, path = rng.random((1000, 3)), tmp_path / "points.npy"
    np.save(path, points)
    tree = DistributedKDTree(da.from_delayed(dask.delayed(np.load)(path), points.shape, float))
    np.save(path, points[::-1])
    holders = {at for held in client.who_has(tree._forest.pieces).values() for at in held}
    client.restart_workers(list(holders), timeout=60)
    with pytest.raises(ValueError, match=r"points: .*another order"):
        tree.query(points).indices.compute()


def test_a_result_outlives_its_tree_and_inputs(client, rng):
    points, labels = rng.random((2000, 3)), rng.integers(3, size=2000)
    tree = DistributedKDTree(points, labels, partition_size=500)
    frame = dd.from_array(points, chunksize=700).persist()
    votes = tree.classify(da.from_array(points, (700, 3)).persist())
    matches = tree.query_radius(frame, 0)
    del tree, frame
    gc.collect()
    client.submit(int).result()  # by now the scheduler has heard of anything that was released
    np.testing.assert_array_equal(votes, KDTree(points, labels).classify(points))
    assert matches["index"].compute().tolist() == list(range(2000))


def test_a_nan_is_named_by_its_global_row(client, rng):
    points = rng.random((1000, 3))
    tree = DistributedKDTree(points)
    points[777, 1] = np.nan
    with pytest.raises(ValueError, match="points: row 777 has a NaN"):
        DistributedKDTree(da.from_array(points, (100, 3)))
    with pytest.raises(ValueError, match="x: row 777 has a NaN"):
        dask.compute(*tree.query(da.from_array(points, (100, 3))))


def test_a_worker_is_killed_in_the_middle_of_a_query(client, tmp_path, rng):
    class DieAfterOneAnswer(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if (start, finish) == ("executing", "memory") and "answer" in str(key):
                try:
                    Path(tmp_path, "died").touch(exist_ok=False)
                except FileExistsError:
                    return
                psutil.Process().kill()

    points, x = rng.random((40_000, 3)), rng.random((10_000, 3))
    tree = DistributedKDTree(da.from_array(points, (5000, 3)), partition_size=5000)
    before = set(client.run(os.getpid).values())
    client.register_plugin(DieAfterOneAnswer(), name="die")
    found = dask.compute(*tree.query(da.from_array(x, (2500, 3)), 5))
    client.unregister_worker_plugin("die")
    assert len(before - set(client.run(os.getpid).values())) == 1
    oracle.assert_same(found, KDTree(points).query(x, 5))


# The command line


@pytest.fixture
def files(tmp_path, monkeypatch, rng):
    """Tables with gaps, ties and columns of several types, to be read in several blocks."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shards, "BLOCK_BYTES", 10_000)
    monkeypatch.setattr(jobs, "TASK_BYTES", 15_000)
    monkeypatch.setattr(tables, "_PIECE_CELLS", 300)
    monkeypatch.setattr(batches, "USUAL_ROWS", 70)
    for name, count in (("data", 600), ("asked", 250), ("few", 4)):
        points = rng.integers(1, 25, (3, count)) / 2
        is_gap = rng.random(count) < 0.05
        is_gap[:100] |= name == "data"
        table = {
            "id": pa.array(np.arange(count) + 2**60, mask=rng.random(count) < 0.1),
            "y": points[1],
            "x": pa.array(points[0], mask=is_gap),
            "z": points[2].astype(np.float32),
            "kind": pa.array(rng.choice(["007", "NA", "oak", ""], count)).dictionary_encode(),
            "grade": rng.integers(3, size=count),
            "u": rng.random(count),
            "v": 100 * rng.random(count),
        }
        parquet.write_table(pa.table(table), f"{name}.parquet", row_group_size=50)


@pytest.mark.parametrize(
    "command",
    [
        "query data.parquet asked.parquet -k 3",
        "query few.parquet asked.parquet -k 9 --columns u,v,y",
        "query few.parquet -k 9 --columns u,v,y",
        "query data.parquet asked.parquet -k 2 --keep id,kind --keep-query id,grade",
        "query data.parquet asked.parquet --radius 1 --keep kind --keep-query id",
        "query data.parquet asked.parquet --radius 0 --keep kind --query-columns x,u,v",
        "query data.parquet -k 4 --keep id --keep-query kind",
        "query data.parquet --radius 1.5",
        "query data.parquet asked.parquet -k 2 --radius 1 --keep all --keep-query all --how left",
        "query data.parquet asked.parquet -k 2 --same kind --before id --keep id",
        "query data.parquet --radius 2 --different kind,grade",
        "query data.parquet asked.parquet --one-to-one --same kind --before id --keep id",
        "cluster data.parquet --radius 1.5 --min-points 4",
        "shape data.parquet -k 8 --radius 3 --columns u,v,y",
        "thin data.parquet --spacing 2",
        "thin data.parquet --spacing 300km --columns y,z --metric geographic",
        "thin data.parquet --count 40",
        "classify data.parquet asked.parquet --label kind",
        "classify data.parquet asked.parquet --label grade --weights distance -k 3",
        "classify data.parquet asked.parquet --label kind --columns u,v,y --scale",
    ],
)
def test_the_same_table_and_remarks_as_on_one_machine(command, cluster, files, capsys):
    def run(*more):
        assert main([*command.split(), *more]) == 0
        return [line for line in capsys.readouterr().err.splitlines() if ".parquet" in line]

    assert run("-o", "many.parquet", "--scheduler", cluster.scheduler_address) == run(
        "-o", "one.parquet"
    )
    many, one = (parquet.read_table(name) for name in ("many.parquet", "one.parquet"))
    if command.startswith("shape"):  # whose sums come in another order
        assert many.schema == one.schema
        pd.testing.assert_frame_equal(many.to_pandas(), one.to_pandas(), atol=1e-7)
    else:
        assert many.equals(one)


@pytest.mark.parametrize("name", ["data.parquet", "asked.parquet"])
def test_a_file_that_changes_meanwhile_is_refused(name, cluster, files, monkeypatch, capsys):
    each = pipeline.Pipeline.each

    def reverse_then_write(*arguments):
        parquet.write_table(parquet.read_table(name)[::-1], name, row_group_size=50)
        each(*arguments)

    monkeypatch.setattr(pipeline.Pipeline, "each", reverse_then_write)
    command = "query data.parquet asked.parquet -k 1 --keep id -o out.parquet --scheduler"
    assert main([*command.split(), cluster.scheduler_address]) == 1
    assert f"{name} changed while" in capsys.readouterr().err
    assert not Path("out.parquet").exists()


def test_a_folder_is_one_table(cluster, files):
    table = parquet.read_table("data.parquet")
    Path("parts").mkdir()
    for at in range(13):  # the last is empty
        parquet.write_table(table.slice(50 * at, 50), f"parts/part.{at}.parquet")
    there = ["--scheduler", cluster.scheduler_address]
    assert main(["query", "parts", "-k", "2", "-o", "many.parquet", *there]) == 0
    assert main(["query", "data.parquet", "-k", "2", "-o", "one.parquet"]) == 0
    assert parquet.read_table("many.parquet").equals(parquet.read_table("one.parquet"))
    assert main(["query", "parts", "-k", "2", "-o", "parts/out.parquet", *there]) == 1
    parquet.write_table(table.drop_columns("id"), "parts/part.13.parquet")
    assert main(["query", "parts", "-k", "2", "-o", "many.parquet", *there]) == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("query data.csv -k 1 -o out.parquet", "reads a Parquet file"),
        ("query nothing.parquet -k 1 -o out.parquet", "No such file"),
        ("query data.parquet -k 1 -o data.parquet", "is an input"),
        ("query data.parquet -k 1 --columns x,w -o out.parquet", 'no column "w"'),
        ("query data.parquet -k 1 --columns x,id -o out.parquet", "cannot hold exactly"),
        ("query data.parquet -k 1 --columns v,u --metric geographic -o out.parquet", "(from 0)"),
        ("classify data.parquet --label kind -o out.parquet", "needs QUERIES"),
    ],
)
def test_mistakes_get_one_line_and_no_file(command, message, cluster, files, capsys):
    assert main([*command.split(), "--scheduler", cluster.scheduler_address]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert sorted(os.listdir()) == ["asked.parquet", "data.parquet", "few.parquet"]


def test_a_scheduler_that_does_not_answer(files, capsys):
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        arguments = ["query", "data.parquet", "-k", "1", "-o", "out.parquet"]
        assert main([*arguments, "--scheduler", address]) == 1
    assert address in capsys.readouterr().err
