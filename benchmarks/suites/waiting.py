"""The wait for the first answers: whole processes, each with an empty kernel cache."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

from ..harness import Case, Options, Race

_WORKED_EXAMPLE = """
import nearwood
tree = nearwood.KDTree([(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)], split="cycle")
tree.query((9, 2)), str(tree.explain((9, 2)))
"""
_FEW_POINTS = """
import numpy as np
from {} import KDTree
points = np.random.default_rng(0).random((500, 3))
KDTree(points).query(points, 5)
"""
_GRID_SEARCH = """
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from {}.neighbors import KNeighborsClassifier
GridSearchCV(KNeighborsClassifier(), dict(p=[1, 2, 3])).fit(*load_wine(return_X_y=True))
"""
_FIVE_KINDS = """
import numpy as np
from nearwood import KDTree
points = np.random.default_rng(0).random((200_000, 3))
for rows, settings, radius in [
    (points, {}, 0.01),
    (points.astype(np.float32), {}, 0.01),
    (points, dict(metric="manhattan"), 0.01),
    (points[:, :2] * 80, dict(metric="geographic"), 10_000),
    (points, dict(period=1), 0.01),
]:
    tree = KDTree(rows, **settings)
    tree.query(rows), tree.query(rows, 5), tree.query_radius(rows, radius)
"""


def cases(options: Options) -> Iterator[Case]:
    scipy = "SciPy on 500 points", _FEW_POINTS.format("scipy.spatial")
    sklearn = "scikit-learn", _GRID_SEARCH.format("sklearn")
    small = partial(Case, "first answer")
    yield small("the worked example", partial(_race, _WORKED_EXAMPLE, *scipy))
    yield small("500 points", partial(_race, _FEW_POINTS.format("nearwood"), *scipy))
    yield small("grid search on wine", partial(_race, _GRID_SEARCH.format("nearwood"), *sklearn))
    if not options.quick:
        race = partial(_race, _FIVE_KINDS, *scipy, rounds=1)
        yield Case("compiling", "200,000 points of five kinds, three searches each", race)


def _race(script: str, peer: str, peer_script: str, rounds: int = 3) -> Race:
    """A script that fails raises, and there is nothing else to check."""
    peers = {peer: partial(_run, peer_script)}
    return Race(partial(_run, script), peers, lambda *_: None, rounds)


def _run(script: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = {"NUMBA_CACHE_DIR": folder, "NEARWOOD_COMPILE": ""}
        subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)
