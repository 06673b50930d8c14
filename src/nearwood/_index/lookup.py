"""Reading points and values back by index."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._base import inputs
from .._base.types import Array
from .snapshot import Snapshot


class Lookup:
    """`tree.points` and `tree.values`: subscript with an index or an array of them.

    As an array, compared or iterated, it gives the entries of `tree.indices`, in that order.
    A slice is one of indices, and passes over those that were removed. Results are copies.

    Examples
    --------
    >>> import nearwood
    >>> tree = nearwood.KDTree([(2, 3), (5, 4), (9, 6)], ["oak", "ash", "elm"])
    >>> tree.remove(1)
    >>> tree.points[2]
    array([9., 6.])
    >>> tree.values[:3]
    array(['oak', 'elm'], dtype='<U3')
    """

    def __init__(self, snapshot: Snapshot, look_up: Callable[[Array], Array]) -> None:
        self._snapshot, self._look_up = snapshot, look_up

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, tuple):
            return self._look_up(self._indices(key))[()]
        first, *rest = key
        indices = self._indices(first)
        if first is not Ellipsis:  # the same kind of subscript, so that NumPy's rules hold
            numbers = np.arange(indices.size).reshape(indices.shape)
            first = slice(None) if isinstance(first, slice) else numbers
        return self._look_up(indices.ravel())[(first, *rest)]

    def _indices(self, key: Any) -> Array:
        if key is Ellipsis:
            return self._snapshot.indices()
        if not isinstance(key, slice):
            return inputs.indices(key, "indices")
        span = range(self._snapshot.next_index)[key]
        if len(span) <= len(self):  # ask about the slice's indices, and not for a list of all
            return self._stored_among(span)
        stored = self._snapshot.indices()[:: 1 if span.step > 0 else -1]
        steps, remainder = np.divmod(stored - span.start, span.step)
        return stored[(remainder == 0) & (steps >= 0) & (steps < len(span))]

    def _stored_among(self, span: range) -> Array:
        # A slice may have any step, but one that is never taken need not fit in 64 bits.
        wanted = span.start + np.arange(len(span)) * (span.step if len(span) > 1 else 1)
        if len(self) == self._snapshot.next_index:
            return wanted
        is_stored = np.zeros(len(wanted), np.bool_)
        for segment in self._snapshot.segments:
            is_stored |= segment.find(wanted)[0]
        return wanted[is_stored]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of all the entries together."""
        return (len(self), *self[[]].shape[1:])

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the entries."""
        return self[[]].dtype

    def __len__(self) -> int:
        return self._snapshot.size

    def __iter__(self) -> Iterator[Any]:
        return iter(self[...])

    def __reversed__(self) -> Iterator[Any]:
        return iter(self[::-1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tree's points and values cannot be had without a copy")
        return np.asarray(self[...], dtype=dtype)

    def __eq__(self, other: object) -> Any:
        return self[...] == other

    def __ne__(self, other: object) -> Any:
        return self[...] != other

    def __repr__(self) -> str:
        return repr(self[...])
