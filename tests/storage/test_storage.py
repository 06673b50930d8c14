"""A saved tree comes back as it was, and any other file is refused."""

import json
import os
import pickle
import signal
import subprocess
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import oracle
import pandas as pd
import pytest
import safetensors.numpy

import nearwood
from nearwood import KDTree, metrics
from nearwood._kernels.layout import BLOCK, MAX_DEPTH, NODE
from nearwood._storage import container, encoding

DATA = Path(__file__).parent / "data"
SETTINGS = ("metric", "period", "split", "leaf_size", "columns", "dimensions", "next_index")
NOT_ON_WINDOWS = pytest.mark.skipif(os.name == "nt", reason="Windows locks a mapped file")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.tree"


def reloaded(tree, path, **options):
    tree.save(path)
    return nearwood.load(path, **options)


def assert_exact(tree, x):
    oracle.assert_same(tree.query(x, 3), oracle.nearest(oracle.scan(tree, x), 3, tree.indices))


def assert_alike(loaded, tree):
    for name in (*SETTINGS, "metadata"):
        assert getattr(loaded, name) == getattr(tree, name)
    np.testing.assert_array_equal(loaded.indices, tree.indices, strict=True)
    np.testing.assert_array_equal(loaded.points[:], tree.points[:], strict=True)
    assert (loaded.values is None) == (tree.values is None)
    if tree.values is not None:
        assert loaded.values.shape == tree.values.shape
        assert loaded.values.dtype.str[1:] == tree.values.dtype.str[1:]
        assert repr(loaded.values[:].tolist()) == repr(tree.values[:].tolist())


# Round trips


@pytest.mark.parametrize("split", ["midpoint", "cycle", "variance"])
@pytest.mark.parametrize("metric", [*oracle.METRICS])
def test_every_kind_of_tree_comes_back(metric, split, path, rng):
    for number, shape in enumerate(oracle.SHAPES):
        points = oracle.cloud_for(metric, shape, [700, 65, 1][number % 3], 3, rng)
        tree = KDTree(points, split=split, **oracle.METRICS[metric])
        loaded = reloaded(tree, path.with_name(shape), mmap=number % 2)
        assert_alike(loaded, tree)
        assert str(loaded.root) == str(tree.root)
        oracle.assert_same(loaded.query(points[:20], 3), tree.query(points[:20], 3))


def test_a_cosine_tree_comes_back_as_compact_as_it_was_built(path, rng):
    points = rng.normal(size=(3000, 384)).astype(np.float32)
    tree = KDTree(points, metric="cosine")
    reloaded(tree, path)  # so that compiling is not counted
    for reopen in (partial(nearwood.load, path), partial(pickle.loads, pickle.dumps(tree))):
        tracemalloc.start()
        twin, kept = reopen(), tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert kept < 1.7 * points.nbytes
        oracle.assert_same(twin.query(points[:40], 3), tree.query(points[:40], 3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_tree_of_adjacent_floats_comes_back(dtype, path, rng):
    for centre in (1.0, 0.0):
        steps = rng.integers(-40, 40, (5000, 2)) * np.spacing(dtype(centre))
        points = np.vstack([centre + steps, [[2, 2]]]).astype(dtype)
        tree = KDTree(points, leaf_size=3)
        assert_alike(reloaded(tree, path), tree)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (np.float32, {}),
        (np.float32, {"metric": "cosine"}),
        (np.float64, {"period": [0.5, np.inf], "leaf_size": 1}),
        (np.float64, {"metric": metrics.Geographic(1.0, 2 * np.pi), "leaf_size": 10**30}),
        (np.float64, {"in_place": True}),
        (np.float64, {"split": "cycle", "leaf_size": 5}),
    ],
)
def test_settings_come_back(dtype, options, path, rng):
    tree = KDTree(rng.random((300, 2)).astype(dtype), np.arange(300), **options)
    loaded = reloaded(tree, path)
    assert_alike(loaded, tree)
    assert_exact(loaded, rng.random((5, 2)))


@pytest.mark.parametrize(
    "columns", [["x", "höhe"], [0, 1], pd.MultiIndex.from_tuples([("a", 1), ("a", 2)])]
)
def test_column_names_and_metadata_come_back(columns, path):
    frame = pd.DataFrame(np.eye(2), columns=columns)
    tree = KDTree(frame)
    tree.metadata.update(source="survey\n", scale=[0.1, np.float32(2)], more={"id": 2**70})
    loaded = reloaded(tree, path)
    assert_alike(loaded, tree)
    assert loaded.nearest(frame).indices.tolist() == [0, 1]
    with pytest.raises(ValueError, match="columns"):
        loaded.nearest(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    "values",
    [
        [True, False, True],
        np.array([1, 2, 2**64 - 1], np.uint64),
        np.array([0.1, np.nan, -0.0], np.float16),
        np.arange(3, dtype=">i4"),
        np.arange(12.0).reshape(4, 3).T,
        np.empty((3, 0)),
        np.array([1j, 2, 3]),
        np.array(["2020-01-01", "NaT", "1900-01-01"], "M8[ms]"),
        ["007", "", "雪🌲"],
        np.array([["a", "b"], ["c", "d"], ["e", "fgh"]], ">U3"),
        [b"a", b"\xff", b""],
        [b"a\0", None, b"\xff" * 100],
        pd.Series([b"a", b"b", b"a"]),
        ["a\0", "\ud800", "b" * 100],
        np.array(["a", "bc", "a"], np.dtypes.StringDType()),
        [1, True, 1.0],
        [None, 2**70, -np.inf],
        pd.Series(["a", None, "a"]),
        pd.Series(["a", None, "b"], dtype="string"),
        pd.Series(["a", "b", "a"], dtype="category"),
        pd.DataFrame({"name": ["a", "b", "c"], "mass": [1.5, 2, 3]}),
    ],
    ids=lambda values: ascii(values)[:40],
)
def test_numbers_and_text_come_back(values, path):
    tree = KDTree(np.eye(3), values)
    assert_alike(reloaded(tree, path), tree)
    tree.remove([0, 1, 2])
    assert_alike(reloaded(tree, path), tree)


@pytest.mark.parametrize(
    "options",
    [
        {"values": [{"a": 1}, {}]},
        {"values": [(1, 2), (3, 4)]},
        {"values": np.zeros(2, "i4,f8")},
        {"metric": np.dot},
        {"metric": nearwood.Monotone(np.dot)},
    ],
)
def test_other_objects_are_left_to_pickle(options, path):
    tree = KDTree(np.eye(2), **options)
    with pytest.raises(TypeError, match="pickle"):
        tree.save(path)
    assert not os.listdir(path.parent)
    assert_alike(pickle.loads(pickle.dumps(tree)), tree)


def test_keys_of_metadata_that_json_would_merge_are_refused(path):
    tree = KDTree(np.eye(2))
    tree.metadata["plots"] = {1: "oak", "1": "ash"}
    with pytest.raises(TypeError, match="two keys that both read '1'"):
        tree.save(path)
    assert not path.exists()


@pytest.mark.parametrize("mmap", [False, pytest.param(True, marks=NOT_ON_WINDOWS)])
def test_a_loaded_tree_can_be_changed_and_saved_over_its_own_file(mmap, path, rng):
    tree = KDTree(rng.random((5000, 2)), np.arange(5000))
    first, second = reloaded(tree, path, mmap=mmap), nearwood.load(path, mmap=mmap)
    saved = path.read_bytes()
    first.remove(range(100))
    first.insert((2, 2), "new")
    assert path.read_bytes() == saved
    assert_alike(reloaded(first, path), first)
    assert_alike(reloaded(second, path), tree)
    assert_exact(second, rng.random((5, 2)))


@pytest.mark.parametrize("mmap", [True, False])
def test_only_a_mapped_tree_shares_the_file(mmap, path):
    loaded = reloaded(KDTree(np.eye(2)), path, mmap=mmap)
    array = loaded._snapshot.segments[0].tree.points.coords
    assert type(array) is np.ndarray and array.flags.writeable  # or kernels would compile again
    while isinstance(array.base, np.ndarray):
        array = array.base
    assert isinstance(array, np.memmap) == mmap


def test_a_loaded_tree_does_not_depend_on_its_file(path, rng):
    tree, x = KDTree(rng.random((5000, 2))), rng.random((50, 2))
    loaded = reloaded(tree, path)
    KDTree(rng.random((5000, 2))).save(other := path.with_name("other.tree"))
    path.write_bytes(other.read_bytes())  # into the same file, as `cp` does
    oracle.assert_same(loaded.query(x, 3), tree.query(x, 3))


def test_the_file_is_an_ordinary_safetensors_file(path):
    KDTree(np.eye(2), [5, 6]).save(path)
    assert safetensors.numpy.load_file(path)["values"].tolist() == [5, 6]
    (ordinary := path.with_name("ordinary")).touch()
    assert path.stat().st_mode == ordinary.stat().st_mode


# Files that every later release must open. Never write them again.


def kept_tree(name):
    number = np.arange(150)
    points = np.column_stack([number * 37 % 151 - 75.0, number * 59 % 157 * 0.5])
    if name == "plain":
        return KDTree(points.astype(np.float32), [f"p{n}" for n in number], leaf_size=16)
    frame = pd.DataFrame(points, columns=["lat", "lon"])
    tree = KDTree(frame, ["oak", None, 2.5] * 50, metric="geographic", split="variance")
    tree.remove([0, 70, 149])
    tree.metadata["note"] = ["kept", 1]
    return tree


@pytest.mark.parametrize("name", ["plain", "geographic"])
def test_format_1_opens(name):
    loaded, tree = nearwood.load(DATA / f"format-1-{name}.tree"), kept_tree(name)
    assert_alike(loaded, tree)
    x = tree.points[:] + 0.3
    np.testing.assert_array_equal(loaded.nearest(x).indices, tree.nearest(x).indices)


@pytest.mark.parametrize(
    ("length", "expected"),
    [(32, 0xCBF59C5116FF32B4), (256, 0x1FACBE8406CD904B), (2**20, 0x44EC7540579DD3F0)],
)
def test_the_hash_is_xxh64(length, expected):
    """The expected hashes come from the reference library, xxHash 0.8.1."""
    assert container._hash(np.arange(length).astype(np.uint8)) == expected


# Damage


def assert_refused(path, words="cannot load", **options):
    with pytest.raises(ValueError, match=words):
        nearwood.load(path, **options)


def flipped(data, at, bit):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :]


def test_a_flipped_bit_in_any_byte_is_refused(path, rng):
    tree = KDTree(rng.random((4, 2)), list("abcd"), metric="cosine", split="cycle")
    tree.remove(0)
    tree.save(path)
    data = path.read_bytes()
    for at in range(len(data)):
        # A new file each time: an error's traceback may still map the last, which Windows locks.
        damaged = path.with_name(str(at))
        damaged.write_bytes(flipped(data, at, int(rng.integers(8))))
        assert_refused(damaged, mmap=at % 2)


def test_seeded_damage_to_a_large_file_is_refused(path, rng):
    KDTree(rng.random((150_000, 1)), rng.random(150_000)).save(path)
    data = path.read_bytes()
    for at in rng.integers(1000, len(data) - 9000, 10).tolist():
        head, one, two, tail = (
            data[:at],
            data[at : at + 64],
            data[at + 64 : at + 128],
            data[at + 128 :],
        )
        for damaged in (flipped(data, at, 7), head + bytes(128) + tail, head + two + one + tail):
            path.write_bytes(damaged)
            assert_refused(path, "checksum", workers=2)


def test_a_file_of_the_wrong_length_is_refused(path):
    data = (DATA / "format-1-plain.tree").read_bytes()
    for length in [*range(0, len(data), 41), len(data) - 1]:
        path.write_bytes(data[:length])
        assert_refused(path, "cut off")
    path.write_bytes(data + b"\0")
    assert_refused(path, "after its end")


@pytest.mark.parametrize(
    "data",
    [
        b"x,y\n1,2\n",
        b"\xff" * 100,
        pickle.dumps([1, 2]),
        safetensors.numpy.save({"weights": np.ones(3)}),
        safetensors.numpy.save({"weights": np.ones(3)}, {"format": "pt"}),
        (2).to_bytes(8, "little") + b"[]",
        (10**5).to_bytes(8, "little") + b"[" * 10**5,
    ],
    ids=range(7),
)
def test_a_foreign_file_is_refused(data, path):
    path.write_bytes(data)
    assert_refused(path, "saved.tree: it is not a saved nearwood tree")


def test_a_newer_file_is_refused(path):
    safetensors.numpy.save_file({}, path, {"format": "nearwood", "version": "2"})
    assert_refused(path, "format version 2.*upgrade")


def test_a_missing_file_is_the_usual_error(path):
    with pytest.raises(FileNotFoundError):
        nearwood.load(path)


# Files whose checksum is right and whose contents are not


def parts_of(path, rng, **options):
    """The arrays of a saved tree of 200 points, with the nodes as records."""
    tree = KDTree(rng.random((201, 2)), ["a"] * 201, **{"leaf_size": 8, **options})
    tree.remove(100)
    tree.save(path)
    parts = safetensors.numpy.load_file(path)
    parts["nodes"] = parts["nodes"].view(NODE).ravel()
    parts["description"] = json.loads(parts["description"].tobytes())
    return parts


def write_parts(path, parts):
    nodes, description = parts["nodes"].view(np.int64), encoding.to_json(parts["description"])
    container.write(path, {**parts, "nodes": nodes.reshape(-1, 4), "description": description}, 1)


@pytest.mark.parametrize(
    ("name", "key", "wrong", "words", "options"),
    [
        ("ids", 5, 200, "permutation", {}),
        ("ids", 5, -1, "permutation", {}),
        ("ids", np.s_[:2], 3, "permutation", {}),
        ("ids", -1, 7, "padding", {}),
        ("coords", (1, 200), np.nan, "padding", {}),
        ("coords", (0, 50), np.nan, "box", {}),
        ("coords", (1, 199), np.inf, "box", {}),
        ("boxes", (0, 0), -1, "box", {}),
        ("boxes", (-1, 3), np.nan, "box", {}),
        ("indices", 1, 0, "ascend", {}),
        ("indices", 0, -1, "indices are out of range", {}),
        ("indices", -1, 201, "indices are out of range", {}),
        ("values", 3, 255, "not text", {}),
        ("axes", 17, 2, "axis is out of range", {"split": "cycle"}),
        ("axes", 17, -1, "axis is out of range", {"split": "cycle"}),
        ("axes", 100, 1, "order of a textbook", {"split": "cycle"}),
        ("originals", (3, 0), np.nan, "NaN", {"metric": "cosine"}),
        (
            "description",
            "metric",
            {"name": "periodic", "p": 2, "period": 0.5},
            "outside",
            {"period": 1},
        ),
        ("description", "metric", {"name": "minkowski", "p": 0}, "at least 1", {}),
        ("description", "metric", {"name": "geographic", "radius": -1}, "be positive", {}),
        ("description", "metric", {"name": "geographic"}, "coords has the wrong shape", {}),
        ("description", "metric", {"name": "function"}, "damaged", {}),
        ("description", "count", 199, "one value for each", {}),
        ("description", "count", 2**31, "count", {}),
        ("description", "next_index", 2**63 - 1, "next_index", {}),
        ("description", "dimensions", 3, "coords has the wrong shape", {}),
        ("description", "columns", ["x"], "column", {}),
        ("description", "split", "cycle", "axes", {}),
        ("description", "leaf_size", 2, "link", {}),
        ("description", "values", "|O", "unknown type", {}),
    ],
)
def test_wrong_contents_are_refused(name, key, wrong, words, options, path, rng):
    parts = parts_of(path, rng, **options)
    parts[name][key] = wrong
    write_parts(path, parts)
    assert_refused(path, words)


@pytest.mark.parametrize("split", ["midpoint", "variance"])
@pytest.mark.parametrize("field", ["right", "start", "end", "depth", "lowest_id", "axis", "cut"])
def test_a_wrong_field_in_any_node_is_refused(field, split, path, rng):
    parts = parts_of(path, rng, split=split, leaf_size=20)
    column = parts["nodes"][field]
    for at, right in enumerate(column.tolist()):
        if field == "cut":
            wrongs = [np.nan, -1, 2] if parts["nodes"]["right"][at] else []
        else:
            near = [] if field == "axis" else [0, right - 1, right + 1, right + 2]
            wrongs = {-1, 2, 2**31 - 1, -(2**31), *near} - {right}
        for wrong in wrongs:
            column[at] = wrong
            write_parts(path, parts)
            assert_refused(path, r"node \d+ ")
        column[at] = right


def test_a_missing_or_misshapen_array_is_refused(path, rng):
    parts = parts_of(path, rng, split="cycle", period=1)
    for name in ("coords", "ids", "boxes", "axes", "originals", "values", "metadata"):
        write_parts(path, {key: part for key, part in parts.items() if key != name})
        assert_refused(path, name)
        for wrong in (parts[name][1:], parts[name][..., :-1], parts[name].astype(np.int16)):
            write_parts(path, {**parts, name: wrong})
            assert_refused(path, "damaged")


def comb(path, rng, count, scale=1.0, padding=0):
    """Write a true tree of `count` levels: each inner node parts with its first point."""
    parts = parts_of(path, rng)
    runs = [run for n in range(count - 1) for run in [(n, count, n), (n, n + 1, n + 1)]]
    runs.append((count - 1, count, count - 1))
    nodes = [(a * scale, 0, 2 * (b - a > 1), a, b, a, depth) for a, b, depth in runs]
    parts["description"].update(count=count, dimensions=1, leaf_size=1, values=None)
    del parts["indices"], parts["values"]
    parts.update(
        coords=np.pad(np.arange(count), (0, padding))[None] * scale,
        ids=np.pad(np.arange(count, dtype=np.int32), (0, padding)),
        nodes=np.array(nodes, NODE),
        boxes=np.array([(a, b - 1) for a, b, _ in runs]) * scale,
    )
    write_parts(path, parts)


def test_the_deepest_tree_opens_even_without_padding(path, rng):
    comb(path, rng, MAX_DEPTH)
    tree = nearwood.load(path)
    assert tree.depth == MAX_DEPTH
    assert_exact(tree, np.linspace(-5, 140, 50)[:, None])


def test_a_true_tree_beyond_the_limits_is_refused(path, rng):
    comb(path, rng, MAX_DEPTH + 1)
    assert_refused(path, "depth")
    comb(path, rng, 5, scale=1e200, padding=BLOCK)
    assert_refused(path, "too large")


def test_whatever_opens_answers_exactly(path, rng):
    parts, x, opened = parts_of(path, rng), rng.random((20, 2)), 0
    for _ in range(400):
        name = rng.choice(["coords", "ids", "nodes", "boxes", "indices"])
        damaged = parts[name].copy()
        words = damaged.reshape(-1).view(np.uint32)
        words[rng.integers(len(words))] ^= 1 << int(rng.integers(32))
        write_parts(path, {**parts, name: damaged})
        try:
            tree = nearwood.load(path)
        except ValueError:
            continue
        assert_exact(tree, x)
        opened += 1
    assert 10 < opened < 200


# Saves that do not finish

SAVE_PAST_A_LIMIT = """
import resource, signal, sys
import numpy as np, nearwood

tree = nearwood.KDTree(np.random.default_rng(0).random((50_000, 2)))
tree.save(sys.argv[1] + ".whole")
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
tree.save(sys.argv[1])
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.parametrize("ending", ["killed", "out of room"])
def test_a_save_that_ends_early_leaves_the_old_file_whole(ending, path):
    tree = KDTree(np.eye(2))
    tree.save(path)
    handler = "SIG_DFL" if ending == "killed" else "SIG_IGN"
    command = [sys.executable, "-c", SAVE_PAST_A_LIMIT, path, handler]
    child = subprocess.run(command, capture_output=True, text=True)
    if ending == "killed":
        assert child.returncode == -signal.SIGXFSZ
    else:
        assert f"OSError: cannot write {path}" in child.stderr
        assert sorted(os.listdir(path.parent)) == ["saved.tree", "saved.tree.whole"]
    assert_alike(nearwood.load(path), tree)
