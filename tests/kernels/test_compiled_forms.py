"""The oracle tests once more, with every array access checked, and as other CPUs compile them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_features

TESTS = Path(__file__).parents[1] / "search"
FILES = [str(TESTS / f"test_{name}.py") for name in ("nearest", "within", "scan", "selection")]
OTHER_METRICS = (
    "not (manhattan or chebyshev or minkowski or cosine or geographic or periodic or sky)"
)
needs_avx2 = pytest.mark.skipif(not get_host_cpu_features().get("avx2"), reason="needs AVX2")


def run(arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stdout + done.stderr


def test_bounds_checks_see_vector_accesses():
    script = (
        "import numpy as np; from nearwood._kernels import layout;"
        "from nearwood._kernels.search import distances;"
        "short = np.zeros((1, 31));"
        "points = layout.Points(short, short);"
        "distances.measure_pairs(distances.Manhattan(), short, points, np.zeros(32))"
    )
    assert "IndexError" in run(["-c", script], NUMBA_BOUNDSCHECK="1")[1]


def test_every_kernel_runs_under_bounds_checks():
    script = str(Path(__file__).with_name("every_kernel.py"))
    assert run([script], NUMBA_BOUNDSCHECK="1") == (0, "not reached: []\n")


@pytest.mark.parametrize(
    "environment",
    [
        pytest.param({"NUMBA_BOUNDSCHECK": "1"}, id="bounds checked"),
        pytest.param(
            {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt"},
            id="AVX2",
            marks=needs_avx2,
        ),
        pytest.param({"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}, id="generic"),
    ],
)
def test_the_oracle_agrees(environment):
    status, output = run(
        ["-m", "pytest", "-qx", "-p", "no:cacheprovider", *FILES, "-k", OTHER_METRICS],
        **environment,
    )
    assert status == 0, output
