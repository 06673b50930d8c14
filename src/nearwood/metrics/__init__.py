"""Metrics as users see them: what `tree.metric` holds.

A built-in metric may *embed* points in the space in which the kernels measure: wrapped into the
periodic box, stretched, or turned into unit vectors.
"""

from .angles import EARTH_RADIUS, Cosine, Geographic, Sky
from .angles import Spherical as Spherical
from .angles import unit_divisors as unit_divisors
from .base import Metric
from .choosing import refuse_angles as refuse_angles
from .choosing import resolve as resolve
from .functions import Function, Monotone
from .mahalanobis import Mahalanobis
from .norms import Minkowski, Periodic

__all__ = [
    "EARTH_RADIUS",
    "Cosine",
    "Function",
    "Geographic",
    "Mahalanobis",
    "Metric",
    "Minkowski",
    "Monotone",
    "Periodic",
    "Sky",
]
