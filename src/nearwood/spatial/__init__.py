"""SciPy's `KDTree` and `cKDTree` on nearwood's engine. docs/from-scipy.md lists the differences."""

from .nodes import cKDTreeNode
from .trees import KDTree, cKDTree

__all__ = ["KDTree", "cKDTree", "cKDTreeNode"]
