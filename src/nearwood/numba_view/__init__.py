"""A tree for use inside the caller's own Numba functions."""

from .view import NumbaView

__all__ = ["NumbaView"]
