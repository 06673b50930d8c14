"""Small jobs are answered without compiling, and with the bits of the compiled kernels."""

import os
import pickle
import subprocess
import sys

import every_answer
import numpy as np
import pytest


@pytest.fixture
def run(tmp_path):
    """Runs Python as a new user would, with an empty cache, and gives its output."""

    def run(*arguments, **settings):
        settings = {"NEARWOOD_COMPILE": "", "NUMBA_CACHE_DIR": str(tmp_path), **settings}
        command = [sys.executable, "-W", "error::RuntimeWarning", *arguments]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True)
        assert (done.returncode, done.stderr.decode()) == (0, "")
        return done.stdout

    return run


def assert_as_compiled(found, metric):
    for name, parts in every_answer.answers(metric):
        for ours, theirs in zip(found[name], map(np.array, parts), strict=True):
            np.testing.assert_array_equal(ours, theirs, name, strict=True)
            assert ours.tobytes() == theirs.tobytes(), name


@pytest.mark.parametrize("metric", every_answer.METRICS)
def test_a_small_job_compiles_nothing_and_gives_the_same_bits(metric, run):
    found, compilations = pickle.loads(run(every_answer.__file__, metric))
    assert compilations == 0
    assert_as_compiled(found, metric)


def test_numba_can_be_switched_off(run):
    found, _ = pickle.loads(run(every_answer.__file__, "euclidean", NUMBA_DISABLE_JIT="1"))
    assert_as_compiled(found, "euclidean")


def test_float32_infinity_is_refused_uncompiled(run):
    script = (
        "import nearwood, numpy as np, pytest\n"
        "print(pytest.raises(ValueError, nearwood.KDTree, np.float32([[0], [np.inf]])).value)"
    )
    assert b"row 1" in run("-c", script)


def test_one_ball_of_the_drop_in_equals_the_batch(run, tmp_path):
    script = (
        "import numpy as np; from nearwood.spatial import cKDTree\n"
        "tree = cKDTree(x := np.random.default_rng(0).random((100, 2)))\n"
        "batch = tree.query_ball_point(x, 0.3, return_sorted=False).tolist()\n"
        "print(batch == [tree.query_ball_point(point, 0.3) for point in x])"
    )
    assert run("-c", script).strip() == b"True"
    assert not list(tmp_path.iterdir())


def test_a_large_job_compiles_and_then_small_ones_use_its_kernel(run, tmp_path):
    script = (
        "import sys, nearwood, numpy as np\n"
        "from nearwood._search import fullscan\n"
        "del fullscan._tables\n"
        "tree = nearwood.KDTree(np.arange(1000.0)[:, None])\n"
        "print(tree.query(np.full((int(sys.argv[1]), 1), 7.2)).indices.max())"
    )
    assert run("-c", script, "1000000").strip() == b"7"
    assert list(tmp_path.glob("*/search*.kernel"))
    assert run("-c", script, "1").strip() == b"7"


def test_hundreds_of_queries_do_not_wait_for_the_kernel_of_small_calls(run, tmp_path):
    script = (
        "import nearwood, numpy as np\n"
        "tree = nearwood.KDTree(np.arange(1000.0)[:, None])\n"
        "print([tree.query(np.full((m, 1), 7.2)).indices.max().item() for m in (10**6, 300)])"
    )
    assert run("-c", script).strip() == b"[7, 7]"
    assert list(tmp_path.glob("*/search*.kernel")) and not list(tmp_path.glob("*/answer*"))
