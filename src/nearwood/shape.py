"""What `KDTree.local_shape` returns."""

from typing import NamedTuple

import numpy as np

from ._base.pickles import exported_by
from ._base.types import Array

__all__ = ["LocalShape"]


@exported_by("nearwood")
class LocalShape(NamedTuple):
    """The shapes of neighbourhoods, from the covariances of their points.

    The four features are those of Weinmann and others, on the eigenvalues λ1 ≥ λ2 ≥ λ3. In 2-D,
    λ2 stands for λ3 too. They are NaN for a neighbourhood whose points all coincide.

    Attributes
    ----------
    counts : int64 array of shape (...)
        The number of points in each neighbourhood.
    eigenvalues : float64 array of shape (..., d)
        The variances along the principal axes, descending. NaN with fewer than `d` points.
    normals : float64 array of shape (..., d)
        The unit vector along the last of those axes. NaN with fewer than `d` points.

    Examples
    --------
    >>> import nearwood
    >>> square = [(0, 0, 5), (0, 2, 5), (2, 0, 5), (2, 2, 5)]
    >>> shape = nearwood.KDTree(square).local_shape(4)
    >>> shape.eigenvalues[0], shape.normals[0]
    (array([1., 1., 0.]), array([0., 0., 1.]))
    >>> shape.planarity
    array([1., 1., 1., 1.])
    """

    counts: Array
    eigenvalues: Array
    normals: Array

    @property
    def linearity(self) -> Array:
        """(λ1 - λ2) / λ1: 1 on a line."""
        values = self.eigenvalues
        return _ratio(values[..., 0] - values[..., 1], values[..., 0])

    @property
    def planarity(self) -> Array:
        """(λ2 - λ3) / λ1: 1 on an even plane."""
        values = self.eigenvalues
        return _ratio(values[..., 1] - values[..., -1], values[..., 0])

    @property
    def sphericity(self) -> Array:
        """λ3 / λ1: 1 where the points scatter alike in all directions."""
        return _ratio(self.eigenvalues[..., -1], self.eigenvalues[..., 0])

    @property
    def curvature(self) -> Array:
        """The least eigenvalue over their sum: 0 on a plane, and at most 1 / d."""
        return _ratio(self.eigenvalues[..., -1], self.eigenvalues.sum(axis=-1))


def _ratio(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, np.nan)
