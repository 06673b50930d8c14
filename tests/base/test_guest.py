"""Living in someone else's process: threads, forks, interrupts, limits and the kernel cache."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import oracle
import psutil
import pytest

import nearwood
from nearwood._base import garbage, memory, threads

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
PRELUDE = "import numpy as np, nearwood\nrng = np.random.default_rng(0)\n"
MEASURE = """
from nearwood._kernels.search.distances import measure_pairs
print(nearwood.Minkowski(2)([0, 0], [3, 4]), len(measure_pairs.stats.cache_misses))
"""


def command(script):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]


def run(script, **environment):
    done = subprocess.run(
        command(script),
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_queries_from_many_threads(rng):
    tree, batches = nearwood.KDTree(rng.random((20_000, 3)), workers=2), rng.random((12, 5000, 3))
    with ThreadPoolExecutor(6) as pool:
        for x, found in zip(batches, pool.map(lambda x: tree.query(x, 4), batches), strict=True):
            oracle.assert_same(found, tree.query(x, 4, workers=1))


@posix_only
def test_a_forked_child_can_query():
    script = """
    import os, signal
    tree, x = nearwood.KDTree(rng.random((50_000, 3)), workers=2), rng.random((50_000, 3))
    expected = tree.query(x).indices
    if os.fork() == 0:
        signal.alarm(60)
        os._exit(int((tree.query(x).indices != expected).any()))
    print(os.wait()[1])
    """
    assert run(script, PYTHONWARNINGS="ignore::DeprecationWarning") == ["0"]


def test_queries_work_while_the_interpreter_exits():
    script = """
    import atexit
    tree = nearwood.KDTree(points := rng.random((50_000, 3)), workers=2)
    atexit.register(lambda: print(tree.nearest(points).indices[-1]))
    """
    assert run(script) == ["49999"]


@posix_only
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_ends_a_search_that_would_take_an_hour(workers):
    script = f"""
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    points = rng.normal(size=(400_000, 60))
    tree = nearwood.KDTree(points, metric="manhattan", workers={workers})
    tree.query(points[:2] + 1)
    try:
        print("searching", flush=True)
        tree.query_self()
    except KeyboardInterrupt:
        print(tree.nearest(points[7]).indices)
    """
    with subprocess.Popen(command(script), stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "searching\n"
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.5)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0] == "7\n"
        finally:
            child.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_result_past_the_process_limit_is_refused():
    script = """
    import resource
    tree = nearwood.KDTree(points := rng.random((20_000, 2)), workers=1)
    tree.query_radius(points[0], 0)
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
    try:
        tree.query_radius(points, 2)
    except MemoryError as error:
        print(error)
    """
    assert " ".join(run(script)).startswith("400,000,000 matches would take 5.96 GiB")


def test_what_is_free_counts_and_not_what_is_installed(monkeypatch):
    busy = psutil.virtual_memory()._replace(available=2**26)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: busy)
    with pytest.raises(MemoryError, match=r"0\.12 GiB, and 0\.06 GiB is available"):
        memory.require(2**27, "this", "ask for less")


@pytest.mark.parametrize(
    ("workers", "variable", "expected"), [(None, None, 1), (-1, 3, 1), (None, 3, 3), (4, None, 4)]
)
def test_a_cpu_quota_lowers_only_the_default(workers, variable, expected, monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    if variable:
        monkeypatch.setenv("NUMBA_NUM_THREADS", str(variable))
    script = f"""
    import proclimits
    from nearwood._base import threads
    proclimits.get_cpu_limit = lambda: 0.5
    helpers = []
    threads._pool.submit = lambda *job: helpers.append(job)
    threads.spread(lambda start, stop: stop, 0, 100, 1, threads.count({workers}))
    print(1 + len(helpers))
    """
    assert run(script) == [str(expected)]


def test_each_piece_runs_once():
    done = []
    threads.spread(lambda start, stop: done.append(start) or stop, 0, 200_000, 1, 8)
    assert sorted(done) == list(range(200_000))


@pytest.mark.parametrize("fails_in_caller", [True, False])
def test_a_failed_job_frees_its_memory_without_the_garbage_collector(fails_in_caller):
    caller, both, freed = threading.current_thread(), threading.Barrier(2), threading.Event()

    def job():
        def step(start, stop):
            both.wait()
            if (threading.current_thread() is caller) == fails_in_caller:
                raise KeyboardInterrupt
            return stop

        weakref.finalize(step, freed.set)
        threads.spread(step, 0, 2, 1, 2)

    with garbage.paused():
        with contextlib.suppress(KeyboardInterrupt):
            job()
            pytest.fail("the error was lost")
        assert freed.wait(30)


def test_a_small_job_waits_for_no_library_that_asks_the_machine():
    script = """
    import sys
    nearwood.KDTree(rng.random((1000, 3))).query(rng.random(3))
    print(*{"proclimits", "psutil"} & set(sys.modules))
    """
    assert run(script) == []


@pytest.mark.parametrize("hook", ["_object_compiled_hook", "_object_getbuffer_hook"])
def test_ctrl_c_inside_a_callback_of_the_compiler(hook, tmp_path):
    script = f"""
    import signal
    from numba.core.codegen import JITCodeLibrary
    signal.signal(signal.SIGINT, signal.default_int_handler)
    original, pending = JITCodeLibrary.{hook}, [signal.SIGINT]
    def interrupted(module, *rest):
        if pending and "measure_pairs" in module.name:
            signal.raise_signal(pending.pop())
        return original(module, *rest)
    JITCodeLibrary.{hook} = interrupted
    try:
        nearwood.Minkowski(2)([0, 0], [3, 4])
    except KeyboardInterrupt:
        print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)
    print(nearwood.Minkowski(2)([0, 0], [3, 4]))
    """
    for _cold_then_warm in range(1 + ("getbuffer" in hook)):
        assert run(script, NUMBA_CACHE_DIR=str(tmp_path)) == ["True", "5.0"]


@posix_only
def test_loading_a_kernel_leaves_another_librarys_handler_of_ctrl_c():
    script = """
    import faulthandler, signal, sys
    signal.signal(signal.SIGINT, signal.default_int_handler)
    faulthandler.register(signal.SIGINT, sys.stdout, all_threads=False)  # in C, as Polars' is
    nearwood.Minkowski(2)([0, 0], [3, 4])
    signal.raise_signal(signal.SIGINT)
    """
    assert run(script)[0] == "Stack"


def test_importing_changes_no_setting_and_needs_no_extra():
    script = """
    import numba, os, sys
    def settings():
        named = {name: value for name, value in vars(numba.config).items() if name.isupper()}
        return named, np.geterr(), np.get_printoptions(), dict(os.environ)
    before, extras = settings(), "scipy sklearn joblib matplotlib dask pandas pyarrow".split()
    sys.modules.update(dict.fromkeys(extras))
    nearwood.KDTree([[0.0]]).query([1.0])
    print(settings() == before, numba.njit(lambda array: array[len(array) - 4])(np.arange(3)))
    """
    assert run(script) == ["True", "2"]


@pytest.fixture
def installed(tmp_path):
    """A copy of the package with no cache, and the environment that uses it."""
    source = Path(nearwood.__file__).parent
    shutil.copytree(source, tmp_path / "nearwood", ignore=shutil.ignore_patterns("__pycache__"))
    home = str(tmp_path / "home")
    return {
        "PYTHONPATH": str(tmp_path),
        "NUMBA_CACHE_DIR": "",
        "HOME": home,
        "XDG_CACHE_HOME": home,
    }


def test_the_cache_hits_and_survives_damage_and_edits(installed, tmp_path):
    assert run(MEASURE, **installed) == ["5.0", "1"]
    assert run(MEASURE, **installed) == ["5.0", "0"]
    (cached,) = tmp_path.rglob("*.kernel")
    cached.write_bytes(cached.read_bytes()[:5000])
    assert run(MEASURE, **installed) == ["5.0", "1"]
    assert run(MEASURE, **installed) == ["5.0", "0"]
    callee = tmp_path / "nearwood/_kernels/search/views.py"
    callee.write_text(callee.read_text().replace("x: x - side", "x: 2.0 * (x - side)"))
    assert run(MEASURE, **installed) == ["10.0", "1"]


def test_a_process_that_outlives_an_upgrade_leaves_no_old_kernel_for_the_new_code(installed):
    upgrade = """
    from pathlib import Path
    nearwood.KDTree
    callee = Path(nearwood.__file__).parent / "_kernels/search/views.py"
    callee.write_text(callee.read_text().replace("x: x - side", "x: 2.0 * (x - side)"))
    """
    assert run(textwrap.dedent(upgrade) + MEASURE, **installed) == ["5.0", "1"]
    assert run(MEASURE, **installed) == ["10.0", "1"]


@pytest.mark.skipif(os.name != "posix", reason="Windows does not take its folders from HOME")
def test_no_writable_cache_folder(installed, tmp_path):
    # Files in the folders' places stop even root, which permissions would not.
    (tmp_path / "nearwood/_kernels/__pycache__").touch()
    (tmp_path / "home").touch()
    assert run(MEASURE, **installed) == ["5.0", "1"]
    (tmp_path / "home").unlink()
    assert run(MEASURE, **installed) == ["5.0", "1"]
    assert run(MEASURE, **installed) == ["5.0", "0"]


def test_threads_that_race_to_rebuild_a_changed_tree_agree(rng):
    points = rng.normal(size=(60_000, 3))
    for _ in range(10):
        tree = nearwood.KDTree(points)
        tree.remove(0)
        with ThreadPoolExecutor(2) as pool:
            for i, j, distances in pool.map(lambda n, t=tree: t.pairs(0.02, workers=n), (1, 4)):
                assert (tree.metric(points[i], points[j]) == distances).all()


def test_work_is_complete_when_a_thread_cannot_start(monkeypatch):
    """A pool that cannot start a thread raises, yet another of its threads may take the job."""
    has_begun, done = threading.Event(), []

    def submit(*job):
        threading.Thread(target=job[0], args=job[1:]).start()
        has_begun.wait()
        raise RuntimeError("can't start new thread")

    def step(start, stop):
        if start == 0:
            has_begun.set()
            time.sleep(0.2)
        done.append(start)
        return stop

    monkeypatch.setattr(threads._pool, "submit", submit)
    threads.spread(step, 0, 2, 1, 2)
    assert sorted(done) == [0, 1]


@posix_only
def test_a_fork_while_another_thread_compiles_or_changes_the_tree():
    script = """
    import os, signal, threading, time
    from numba.core.compiler_lock import global_compiler_lock
    tree, is_held = nearwood.KDTree([[0.0]]), threading.Event()
    def hold():
        with tree._changing:
            with global_compiler_lock:
                is_held.set()
                time.sleep(0.5)
            time.sleep(0.5)
    threading.Thread(target=hold).start()
    is_held.wait()
    if os.fork() == 0:
        signal.alarm(100)
        os._exit(int(tree.insert([2.0])[0] != tree.nearest([3.0]).indices))
    print(os.wait()[1])
    """
    assert run(script, PYTHONWARNINGS="ignore::DeprecationWarning") == ["0"]
