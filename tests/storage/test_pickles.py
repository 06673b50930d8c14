"""Pickles of release 0.1.0 open, and today's hold nothing that a later release could move."""

import copy
import importlib
import json
import pickle
import pickletools
import re
import subprocess
import sys

import joblib
import numpy as np
import oracle
import pandas as pd
import pytest
import released
import sklearn.neighbors
from released import FOLDER, X
from sklearn import base

import nearwood
from nearwood import KDTree, neighbors, spatial
from nearwood._base import pickles
from nearwood._internal import tree_of_part

ANSWERS = json.loads((FOLDER / "answers.json").read_text())
TREES = [name for name, told in ANSWERS.items() if str(told[-1]).startswith("(<KDTree")]

# One pickle holds an estimator of scikit-learn's own, which warns under any other version.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def kept(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def assert_answers(item, name):
    for told, expected in zip(released.answers(item), ANSWERS[name], strict=True):
        if name == "Explanation":  # its wording may change, but not its steps or its answer
            gist = r"^ *\d+\. +\w+|[\d.]+ away|Measured .*\n.*"
            assert re.findall(gist, told, re.MULTILINE) == re.findall(gist, expected, re.MULTILINE)
        elif isinstance(expected, str):
            assert told == expected
        else:  # sines and powers differ in their last bits from system to system
            np.testing.assert_allclose(told, expected, rtol=1e-9)


def ours_named_in(data):
    """The (module, name) of each of our classes and functions in a pickle of protocol 2."""
    named = (word.split() for code, word, _ in pickletools.genops(data) if code.name == "GLOBAL")
    return {(module, name) for module, name in named if module.startswith("nearwood")}


# Release 0.1.0


@pytest.mark.parametrize("name", ANSWERS)
def test_an_old_pickle_answers_as_it_did(name):
    item = kept(name)
    assert_answers(item, name)
    assert_answers(pickle.loads(pickle.dumps(item)), name)


@pytest.mark.parametrize("name", TREES)
def test_an_old_tree_changes_and_saves(name, tmp_path):
    tree = kept(name)
    added = tree.insert(X, None if tree.values is None else [1, 2, 3])
    tree.remove(tree.indices[:1])
    tree.update(added[-1], (1, 2))
    if name not in ("function", "monotone", "objects"):
        tree.save(tmp_path / "tree")
        tree = nearwood.load(tmp_path / "tree")
        oracle.assert_same(tree.query(X, 2), oracle.nearest(oracle.scan(tree, X), 2, tree.indices))
    assert tree.nearest([X[1], (1, 2)]).indices.tolist() == added[1:].tolist()


def test_the_old_changed_tree_has_segments_and_removed_points():
    large, _ = kept("changed")._snapshot.segments
    assert large.size < large.static.count


def test_old_subclasses_and_settings_survive():
    assert (type(kept("objects")), kept("objects")._workers) == (released.Grove, 2)
    assert type(kept("scipy-subclass")) is released.Named
    assert kept("metrics")[4] == nearwood.Minkowski(3)
    assert vars(kept("scipy-KDTree-used")).keys() == {*vars(kept("scipy-KDTree")), "mins"}


@pytest.mark.parametrize("name", [name for name in ANSWERS if hasattr(neighbors, name)])
def test_an_old_estimator_is_whole(name):
    old, points = kept(name), released.cloud(30)
    new = base.clone(old).fit(points, np.arange(30) % 3)
    assert isinstance(old, getattr(sklearn.neighbors, name))
    assert (repr(old), old.get_params()) == (repr(new), new.get_params())
    np.testing.assert_array_equal(old._fit_X, points)
    for method in ("predict_proba", "get_feature_names_out"):
        if hasattr(new, method):
            given = [X] if method == "predict_proba" else []
            np.testing.assert_array_equal(*(getattr(each, method)(*given) for each in (old, new)))
    assert_answers(old.fit(points, np.arange(30) % 3), name)


def test_an_old_tree_still_takes_its_angles_for_lengths():
    tree = kept("objects")
    assert tree.nearest(pd.DataFrame(X, columns=["lat", "lon"])).indices.tolist() == [0, 1, 2]


def test_the_oldest_protocol_opens():
    assert_answers(pickle.loads((FOLDER / "variance.protocol-0").read_bytes()), "variance")


@pytest.mark.parametrize("mode", [None, "r"])
def test_an_old_joblib_dump_opens(mode):
    for name, tree in joblib.load(FOLDER / "trees.joblib", mmap_mode=mode).items():
        assert_answers(tree, name)


@pytest.mark.parametrize(
    "load",
    [
        "pickle.load(open('changed.pickle', 'rb')).query",
        "pickle.load(open('scipy-KDTree-used.pickle', 'rb')).query",
        "pickle.load(open('NearestNeighbors.pickle', 'rb')).kneighbors",
        "joblib.load('trees.joblib', mmap_mode='r')['periodic'].query",
    ],
)
def test_an_old_pickle_opens_in_a_process_that_has_not_imported_nearwood(load):
    code = f"import joblib, pickle; print({load}([[-75, 0]], 1)[1].item())"
    done = subprocess.run([sys.executable, "-c", code], cwd=FOLDER, capture_output=True, text=True)
    assert done.stdout == "0\n", done.stderr


def test_importing_nearwood_stays_light():
    code = "import sys, nearwood; print({'numpy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_other_old_modules_are_gone():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("nearwood.kernels.traverse")


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("name", released.SAVED)
def test_an_old_file_answers_as_it_did(name, mmap):
    assert_answers(nearwood.load(FOLDER / f"{name}.tree", mmap=mmap), name)


# Today's


@pytest.mark.parametrize("name", ANSWERS)
def test_a_pickle_names_only_what_users_import(name):
    item = kept(name)
    released.answers(item)  # so that whatever it caches is there
    for module, named in ours_named_in(pickle.dumps(item, 2)):
        if module in ("nearwood.metrics", "nearwood.explain"):
            assert not named.startswith("_")
        else:
            assert module in ("nearwood", "nearwood.spatial", "nearwood.neighbors")
            assert named in sys.modules[module].__all__


def test_a_tree_with_a_built_in_metric_names_only_its_class():
    data = pickle.dumps(KDTree(X, ["a", "b", "c"], metric="sky", split="cycle"), 2)
    assert ours_named_in(data) == {("nearwood", "KDTree")}


def test_nodes_come_back():
    tree = KDTree(released.cloud(40), np.arange(40), split="variance")
    tree.remove([0, 39])
    for node in tree.nodes():
        twin = pickle.loads(pickle.dumps(node))
        assert (str(twin), twin.level, twin.index) == (str(node), node.level, node.index)
    data = pickle.dumps(spatial.KDTree(X, leafsize=2).tree.less, 2)
    assert pickle.loads(data).idx.size
    assert {module for module, _ in ours_named_in(data)} == {"nearwood", "nearwood.spatial"}


@pytest.mark.parametrize("name", ["midpoint", "scipy-cKDTree", "KNeighborsRegressor", "metrics"])
def test_a_newer_pickle_is_refused(name, monkeypatch):
    item = kept(name)
    monkeypatch.setattr(pickles, "FORMAT_VERSION", 2)
    with pytest.raises(ValueError, match=r"pickle: it has format version 2.*upgrade nearwood"):
        pickle.loads(pickle.dumps(item))


class Slotted(KDTree):
    __slots__ = ("slot",)


class SlottedDropIn(spatial.cKDTree):
    __slots__ = ("slot",)


class Model(neighbors.NearestNeighbors):
    pass


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))]
)
@pytest.mark.parametrize("make", [Slotted, SlottedDropIn, lambda points: Model().fit(points)])
def test_a_subclass_keeps_its_attributes(make, clone):
    item = make(released.cloud(30))
    item.slot, item._own = 1, [2]
    twin = clone(item)
    assert (type(twin), twin.slot, twin._own) == (type(item), 1, [2])
    assert released.answers(twin) == released.answers(item)


def test_metadata_may_be_anything():
    tree = KDTree(X, workers=3)
    tree.metadata[1, 2] = tree
    twin = pickle.loads(pickle.dumps(tree))
    assert twin.metadata[1, 2] is twin
    assert twin._workers == 3


def test_a_copy_shares_the_arrays_and_rebuilds_nothing():
    tree = kept("changed")
    twin = copy.copy(tree)
    assert twin._snapshot is tree._snapshot
    assert len(twin._snapshot.segments) == 2
    twin.metadata["own"] = twin.insert((0, 0), 1)
    assert_answers(tree, "changed")


@pytest.mark.parametrize("offset", [0, 1])
@pytest.mark.parametrize("name", ["changed", "cycle", "cosine", "function"])
def test_read_only_buffers_serve_and_are_shared_if_aligned(name, offset):
    buffers = []
    data = pickle.dumps(kept(name), 5, buffer_callback=buffers.append)
    frozen = [memoryview(bytes(offset) + bytes(buffer.raw()))[offset:] for buffer in buffers]
    tree = pickle.loads(data, buffers=frozen)
    assert_answers(tree, name)
    coords = tree._snapshot.segments[0].static.points.coords
    assert any(np.shares_memory(coords, np.asarray(part)) for part in frozen) == (not offset)


def test_a_mapped_joblib_dump_predicts_and_changes(tmp_path):
    joblib.dump([kept("changed"), kept("KNeighborsRegressor")], tmp_path / "dump")
    tree, model = joblib.load(tmp_path / "dump", mmap_mode="r")
    assert_answers(model, "KNeighborsRegressor")
    assert tree.classify(X).tolist() == kept("changed").classify(X).tolist()
    tree.remove(0)
    assert tree.insert(X, [1, 2, 3]).tolist() == tree.nearest(X).indices.tolist()


def test_points_that_are_all_tiny_come_back():
    tree = tree_of_part(X * 1e-140, nearwood.Minkowski(2), 1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(tree)).points, X * 1e-140)
