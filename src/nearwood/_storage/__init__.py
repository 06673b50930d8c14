"""Saved trees. `container` is the file, `schema` what is in it, and `soundness` what must hold."""

from .schema import from_pickle, load, save, to_pickle

__all__ = ["from_pickle", "load", "save", "to_pickle"]
