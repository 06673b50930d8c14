"""The kernel cache, and the check of the types that `typed_by` trusts."""

import io
import itertools
import os
import sys
import time

import llvmlite
import numba
import numpy as np
import pytest

from nearwood._kernels.compiler import cache, forms, notice
from nearwood._kernels.compiler.jit import kernel, typed_by

DAY = 24 * 3600


def first_entry(array):
    return array[0]


def is_a_cache_hit():
    compiled = kernel(first_entry)
    assert compiled(np.ones(1)) == 1
    return bool(compiled.stats.cache_hits)


def last_used(path, days_ago):
    os.utime(path, (time.time() - days_ago * DAY,) * 2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_folders", lambda: [tmp_path])
    return tmp_path


def test_a_type_that_the_key_misses_fails_the_tests():
    first = typed_by(lambda array: array.itemsize)(kernel(first_entry))
    assert (first(np.ones(1)), first(np.full(1, 2, np.float32))) == (1, 2)
    with pytest.raises(AssertionError, match=r"argument 0 of first_entry is .*int64.*float64"):
        first(np.ones(1, np.int64))


@pytest.mark.parametrize(
    ("module", "name"), [(sys, "abiflags"), (llvmlite, "__version__"), (numba, "__version__")]
)
def test_another_build_has_kernels_of_its_own(module, name, monkeypatch):
    assert not is_a_cache_hit()
    with monkeypatch.context() as patch:
        patch.setattr(module, name, "other", raising=False)
        assert not is_a_cache_hit()
    assert is_a_cache_hit()


def test_idle_kernels_go_and_those_of_other_versions_stay(folder):
    for name, days in {"idle.kernel": 100, "recent.kernel": 10, "module.pyc": 100}.items():
        (folder / name).touch()
        last_used(folder / name, days)
    assert not is_a_cache_hit()
    others = {name for name in os.listdir(folder) if not name.startswith("first_entry")}
    assert others == {"recent.kernel", "module.pyc"}


def test_a_full_cache_drops_the_least_recently_used(folder, monkeypatch):
    assert not is_a_cache_hit()
    (ours,) = folder.iterdir()
    last_used(ours, 50)
    for days in (1, 2):
        (folder / f"{days}.kernel").write_bytes(bytes(10**6))
        last_used(folder / f"{days}.kernel", days)
    assert is_a_cache_hit()
    monkeypatch.setattr(cache, "_MOST_BYTES", 1_500_000)
    kernel(first_entry)(np.ones(1, np.int8))
    assert [path.exists() for path in (ours, folder / "1.kernel")] == [True, True]
    assert not (folder / "2.kernel").exists()


def test_a_kernel_runs_as_python_until_that_has_cost_as_much_as_compiling(monkeypatch):
    monkeypatch.setattr(forms, "_demands", [])
    monkeypatch.setattr(forms.time, "thread_time", itertools.count(step=0.2).__next__)
    first, compiled = kernel(first_entry), []
    for _ in range(5):
        assert first(np.ones(1)) == 1
        compiled.append(bool(first.signatures))
    assert compiled == [False, False, False, True, True]
    assert is_a_cache_hit()


def test_a_large_job_compiles_at_once(monkeypatch):
    monkeypatch.setattr(forms, "_demands", [])
    first = kernel(first_entry)
    assert first(np.ones(10**6)) == 1
    assert first.signatures


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(("stream", "lines"), [(Terminal, 1), (Notebook, 1), (io.StringIO, 0)])
def test_a_slow_compilation_is_announced_only_to_a_person(stream, lines, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(notice.threading.Timer, "start", lambda timer: timer.function())
    assert not is_a_cache_hit()
    assert sys.stderr.getvalue().count("\n") == sys.stderr.getvalue().count("compiling") == lines
