"""The Mahalanobis distance, which is Euclidean once points are multiplied by a matrix.

No product that decides a distance goes through BLAS, whose sums depend on the CPU and on the size
of the batch. A point must embed to the same bits alone, on another worker and after loading.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base import inputs, labels, pickles
from .._base.types import Array, Columns
from .._kernels.embedding import MULTIPLIED, Embedding
from .._kernels.search import distances
from .base import Metric, check_names

_ROUNDING = 1e-5  # of an entry, beside its two axes' own; enough for a matrix in float32
_NEGLIGIBLE = 1e-4  # an axis this small beside the largest may hold only a pseudo-inverse's noise


@pickles.exported_by("nearwood")
@dataclass(frozen=True)
class Mahalanobis(Metric):
    """The distance `sqrt((a - b) @ inverse_covariance @ (a - b))`, as in SciPy.

    Parameters
    ----------
    inverse_covariance : array-like of shape (d, d)
        Symmetric and positive semi-definite, up to rounding. If it is singular, gaps along the
        directions that it sends to zero are ignored.

    Examples
    --------
    >>> import nearwood
    >>> metric = nearwood.Mahalanobis([[1, -0.9], [-0.9, 1]])
    >>> nearwood.KDTree([(1, -1), (3, 3)], metric=metric).query((0, 0)).indices
    array([1])
    """

    inverse_covariance: Any
    _names: Columns = field(init=False, default=None, compare=False, repr=False)

    embeds = bends = True

    def __post_init__(self) -> None:
        matrix = inputs.reals(self.inverse_covariance, "inverse_covariance").astype(np.float64)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
            raise ValueError(f"inverse_covariance must be square, not of shape {matrix.shape}")
        inputs.refuse_rows(~np.isfinite(matrix), "inverse_covariance", "has a NaN or an infinity")
        self._set(
            _names=labels.names_of(self.inverse_covariance, "inverse_covariance"),
            inverse_covariance=tuple(map(tuple, matrix.tolist())),
            embedding=Embedding(MULTIPLIED, factors=_factor(matrix).flatten()),
            compiled=distances.Euclidean(None, 2.0),
        )

    @property
    def degree(self) -> float:
        return 2.0

    def check_axes(self, dimensions: int, columns: Columns) -> None:
        if (axes := len(self.inverse_covariance)) != dimensions:
            raise ValueError(
                f"inverse_covariance has {axes} axes, but the points have {dimensions}"
            )
        check_names(self._names, "inverse_covariance", columns)


@np.errstate(over="ignore", invalid="ignore")
def _factor(matrix: Array) -> Array:
    """`L` such that `L @ L.T` is the matrix. It has as many columns as that has rank."""
    sizes = np.sqrt(np.abs(matrix.diagonal()))
    sizes[sizes == 0] = sizes[sizes > 0].min() if sizes.any() else 1.0
    is_symmetric = False
    for units in (sizes, np.maximum(sizes, _NEGLIGIBLE * sizes.max())):
        scaled = matrix / units / units[:, None]
        if np.abs(scaled - scaled.T).max() <= _ROUNDING:
            is_symmetric, factor = True, _cholesky((scaled + scaled.T) / 2)
            if np.abs(factor @ factor.T - scaled).max() <= _ROUNDING:
                return factor * units[:, None]
    if not is_symmetric:
        raise ValueError("inverse_covariance must be symmetric; use (matrix + matrix.T) / 2")
    raise ValueError(
        "inverse_covariance must be positive semi-definite, or some distances would be imaginary; "
        "if the covariance is singular, invert it with np.linalg.pinv"
    )


def _cholesky(matrix: Array) -> Array:
    """Take the largest remaining pivot each time, until only rounding errors are left."""
    size = len(matrix)
    columns, pivots = np.zeros((size, size)), matrix.diagonal().copy()
    for rank in range(size):
        axis = pivots.argmax()
        rest = matrix[axis] - (columns[:rank] * columns[:rank, axis, None]).sum(axis=0)
        rest[pivots == -math.inf] = 0
        # In a semi-definite matrix no entry exceeds the largest pivot.
        if not rest[axis] > max(size * math.ulp(1.0), np.abs(rest).max() / 2):
            return columns[: max(rank, 1)].T
        columns[rank] = rest / math.sqrt(rest[axis])
        pivots -= np.square(columns[rank])
        pivots[axis] = -math.inf
    return columns.T
