import numpy as np
import pytest

from nearwood._kernels.collect.tables import sort_columns
from nearwood._kernels.compiler.jit import kernel


@kernel
def sort(table, height):
    sort_columns(table, height)


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
@pytest.mark.parametrize("height", [2**power for power in range(3, 13)])
def test_the_network_sorts_each_column(dtype, height, rng):
    table = rng.integers(1, height, (height, 8)).astype(dtype)
    expected = np.sort(table, axis=0)
    sort(table.reshape(-1), height)
    np.testing.assert_array_equal(table, expected)
