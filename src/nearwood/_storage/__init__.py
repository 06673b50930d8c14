"""Saved trees. `container` is the file, `schema` what is in it, and `soundness` what must hold."""

from .container import FormatError
from .schema import load, save

__all__ = ["FormatError", "load", "save"]
