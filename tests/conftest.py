import os

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

# Check the argument types of every call that `typed_by` dispatches, in child processes too.
os.environ["NEARWOOD_CHECK_TYPES"] = "1"
# Most tests are small jobs, which would otherwise never reach the compiled kernels.
os.environ["NEARWOOD_COMPILE"] = "always"

# No deadlines: the first example of a test may have to compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
