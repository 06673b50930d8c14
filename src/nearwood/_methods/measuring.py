"""What the points look like around a place: how dense they are, and what shape they have."""

from __future__ import annotations  # so that `help` prints "ArrayLike", and not its definition

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments as arguments
from .._base import inputs
from .._base.types import Array
from .._index.snapshot import Snapshot
from .._index.static import Plan
from .._kernels import profiles
from .._search import density, shapes
from ..metrics import Minkowski, Periodic, Spherical
from ..shape import LocalShape
from .holder import Holder


class Measuring(Holder):
    def local_shape(
        self,
        k: int | None = None,
        r: float | None = None,
        *,
        x: ArrayLike | None = None,
        toward: ArrayLike | None = None,
        workers: int | None = None,
    ) -> LocalShape:
        """Find the normal and the principal variances of the points around each stored point.

        A neighbourhood includes the point itself. Its covariance is divided by its count. The
        tree must be Euclidean, in 2-D or 3-D, and have no period.

        Parameters
        ----------
        k : int, optional
            Take the `k` nearest points, by (distance, index).
        r : float, optional
            Take the points at most this far away. With `k` too, the `k` nearest of those.
        x : array-like of shape (d,) or (..., d), optional
            Look around these places, and not around the stored points.
        toward : array-like of shape (d,), optional
            A point, such as the scanner, that each normal is turned to face. Otherwise a normal's
            last component that is not 0 is positive: in 3-D, it points up.
        workers : int, optional
            Threads, if not the tree's own setting.

        Returns
        -------
        LocalShape
            With a row for each of `tree.indices`, or shaped like the batch `x`.

        Examples
        --------
        >>> import nearwood
        >>> tree = nearwood.KDTree([(0, 0), (3, 4), (6, 8), (50, 50)])
        >>> tree.local_shape(r=10).counts
        array([3, 3, 3, 1])
        >>> tree.local_shape(3, x=(3, 4), toward=(9, 0)).normals
        array([ 0.8, -0.6])
        """
        snapshot, workers = self._snapshot, self._threads(workers)
        plan = snapshot.plan
        if plan.metric != Minkowski(2.0):
            raise ValueError(
                f"local_shape needs a Euclidean metric and no period, not {plan.metric}"
            )
        if plan.dimensions not in (2, 3):
            raise ValueError(f"local_shape needs 2 or 3 dimensions, not {plan.dimensions}")
        if k is None and r is None:
            raise TypeError("local_shape needs k, r or both")
        k = 0 if k is None else inputs.positive_integer(k, "k")
        radius = inputs.radii(math.inf if r is None else r, "r", ())
        rows, shape = (None, (snapshot.size,)) if x is None else arguments.queries(plan, x)
        found = shapes.local_shape(snapshot, rows, k, radius, _viewpoint(plan, toward), workers)
        return LocalShape(*(part.reshape((*shape, *part.shape[1:]))[()] for part in found))

    def density(
        self,
        x: ArrayLike,
        bandwidth: float,
        *,
        kernel: str = "gaussian",
        weights: ArrayLike | None = None,
        rtol: float = 1e-8,
        log: bool = False,
        workers: int | None = None,
    ) -> Array:
        """Estimate the density of the points at each of `x`, as a sum of kernels.

        The estimate integrates to 1: over all space, over a periodic box, or over the sphere,
        where it is per square metre, or per square degree of sky. The metric must be Euclidean,
        "geographic" or "sky".

        Parameters
        ----------
        x : array-like of shape (d,) or (..., d)
            One point or a batch.
        bandwidth : float
            The kernel's width, in the unit of the distances.
        kernel : {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"}
            As in scikit-learn. For a distance of u bandwidths they go as exp(-u²/2), 1, 1 - u²,
            exp(-u), 1 - u and cos(uπ/2). All but the two exponentials are 0 from u = 1 on.
        weights : array-like of shape (next_index,), optional
            How much each point counts, by index. None may be negative.
        rtol : float
            The greatest error, relative to the sum over all the points, however far `x` is from
            them. With 0, only rounding is left.
        log : bool
            Give the natural logarithm, which stays finite where the density would underflow.
        workers : int, optional
            Threads, if not the tree's own setting.

        Returns
        -------
        float64 array of shape (...)
            One number for one point.

        Examples
        --------
        >>> import nearwood
        >>> tree = nearwood.KDTree([[0], [1], [5], [6]])
        >>> tree.density([[0.5], [3]], 1, kernel="tophat")
        array([0.25, 0.  ])
        >>> print(tree.density([106], 1, log=True).round(2))
        -5002.31
        """
        snapshot, workers = self._snapshot, self._threads(workers)
        metric = snapshot.plan.metric
        euclidean = Periodic(2.0, metric.period) if isinstance(metric, Periodic) else Minkowski(2.0)
        if metric != euclidean and not isinstance(metric, Spherical):
            raise ValueError(f"density needs a Euclidean, geographic or sky metric, not {metric}")
        rows, shape = arguments.queries(snapshot.plan, x)
        kind = profiles.NAMES.index(inputs.choice(kernel, "kernel", profiles.NAMES))
        profile = profiles.Profile(kind, inputs.scale(bandwidth, "bandwidth"))
        rtol = inputs.not_negative(rtol, "rtol")
        if not snapshot.size:
            raise ValueError("the tree is empty, so it has no density")
        by_id = None if weights is None else _stored_weights(snapshot, weights, workers)
        found = density.logarithms(snapshot, rows, profile, by_id, rtol, workers)
        if not log:
            with np.errstate(over="ignore", under="ignore"):
                np.exp(found, out=found)
        return found.reshape(shape)[()]


def _viewpoint(plan: Plan, toward: Any) -> Array:
    if toward is None:
        return shapes.NO_VIEWPOINT
    point = arguments.batch(plan, toward, "toward")
    if point.ndim != 1:
        raise ValueError(f"toward must be one point, not of shape {point.shape}")
    inputs.check_coordinates(point[None], "toward")
    return np.array(point, np.float64)


def _stored_weights(snapshot: Snapshot, weights: Any, workers: int) -> Array:
    """A copy of those of the stored points, in order of index."""
    given = inputs.reals(weights, "weights")
    if given.shape != (snapshot.next_index,):
        expected = f"({snapshot.next_index},), by index"
        raise ValueError(f"weights must have the shape {expected}, not {given.shape}")
    given = inputs.weights(given, snapshot.next_index)
    inputs.refuse_rows(given < 0, "weights", "is negative")
    indices = snapshot.whole(workers).tree.indices
    stored = given[indices] if len(indices) else given[: snapshot.size].copy()
    if not stored.any():
        raise ValueError("weights must not be zero for all the stored points")
    return stored
