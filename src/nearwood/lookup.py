"""Reading points and values back by index."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import inputs
from .kernels.layout import Array
from .snapshot import Snapshot


class Lookup:
    """`tree.points` and `tree.values`: subscript with an index or an array of them.

    As an array, or when iterated, it gives the entries of `tree.indices`, in that order.
    """

    def __init__(self, snapshot: Snapshot, look_up: Callable[[Array], Array]) -> None:
        self._snapshot, self._look_up = snapshot, look_up

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            indices = self._indices(key[0])
            return self._look_up(indices)[(slice(None),) * indices.ndim + key[1:]]
        return self._look_up(self._indices(key))[()]

    def _indices(self, key: Any) -> Array:
        if not isinstance(key, slice):
            return inputs.indices(key, "indices")
        span = range(self._snapshot.next_index)[key]
        stored = self._snapshot.indices()[:: 1 if span.step > 0 else -1]
        steps, remainder = np.divmod(stored - span.start, span.step)
        return stored[(remainder == 0) & (steps >= 0) & (steps < len(span))]

    def __len__(self) -> int:
        return self._snapshot.size

    def __iter__(self) -> Iterator[Any]:
        return iter(self[:])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype=dtype)

    def __repr__(self) -> str:
        return repr(self[:])
