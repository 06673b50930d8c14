"""An exact k-d tree: nearest neighbours, radius search and k-NN learning.

Names load on first use, so that `import nearwood` and `nearwood --help` do not wait for Numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _migration

if TYPE_CHECKING:
    from .conditions import Before, Different, Same
    from .crystals import NeighborList, neighbor_list
    from .joining.frames import join
    from .metrics import Mahalanobis, Minkowski, Monotone
    from .results import MISSING, Matches, Neighbors, Pairs
    from .shape import LocalShape
    from .tree import KDTree, load

__version__ = "0.2.0.dev0"
__all__ = [
    "MISSING",
    "Before",
    "Different",
    "KDTree",
    "LocalShape",
    "Mahalanobis",
    "Matches",
    "Minkowski",
    "Monotone",
    "NeighborList",
    "Neighbors",
    "Pairs",
    "Same",
    "join",
    "load",
    "neighbor_list",
]

_HOMES = {
    "KDTree": "tree",
    "load": "tree",
    "join": "joining.frames",
    "Before": "conditions",
    "Different": "conditions",
    "Same": "conditions",
    "Mahalanobis": "metrics",
    "Minkowski": "metrics",
    "Monotone": "metrics",
    "LocalShape": "shape",
    "NeighborList": "crystals",
    "neighbor_list": "crystals",
    "MISSING": "results",
    "Matches": "results",
    "Neighbors": "results",
    "Pairs": "results",
}
_OPTIONAL_PARTS = ("distributed", "neighbors", "plot", "spatial")

_migration.install()


def __getattr__(name: str) -> Any:
    if name in _OPTIONAL_PARTS:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
