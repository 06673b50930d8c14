"""The engine's flat results as the lists, sets, dictionaries and matrices that SciPy returns."""

import contextlib
import gc
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import memory
from ..kernels.layout import Array
from ..results import Matches, Pairs

MATRIX_TYPES = ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray")

_RECORD = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)
_PIECE = 2**16  # entries that are converted in one call, so that Ctrl-C is heard
_SHARING_PAYS = 4  # uses of each index, on average
_SHORT_ROWS = 8

# Bytes, at the peak, when a hash table has just grown.
_LIST_BYTES, _SLOT_BYTES, _INT_BYTES, _HASHED_BYTES = 96, 8, 32, 256


def lists(matches: Matches) -> list[list[int]]:
    """A list of indices for each query."""
    indices, count, limit = matches.indices, len(matches.indices), matches.index_limit
    is_shared = count > _SHARING_PAYS * limit
    objects = _INT_BYTES * (limit if is_shared else count) + _LIST_BYTES * len(matches)
    _require(objects + 2 * _SLOT_BYTES * count, count, "lists")
    runs = itertools.pairwise(matches.offsets.tolist())
    with _collector_paused():
        if is_shared:  # one int object for each index is quicker to make, and much smaller
            numbers = np.arange(limit).astype(object)
            return [numbers.take(indices[start:end]).tolist() for start, end in runs]
        if count > _SHORT_ROWS * len(matches):
            return [indices[start:end].tolist() for start, end in runs]
        flat = indices.tolist()
        return [flat[start:end] for start, end in runs]


def array_of_lists(matches: Matches, shape: tuple[int, ...]) -> Array:
    return np.fromiter(lists(matches), object, len(matches)).reshape(shape)


def pair_array(pairs: Pairs) -> Array:
    _require(2 * pairs.i.nbytes, len(pairs.i), "an array")
    return np.stack(pairs[:2], axis=1)


def pair_set(pairs: Pairs) -> set[tuple[int, int]]:
    _require(_HASHED_BYTES * len(pairs.i), len(pairs.i), "a set")
    found: set[tuple[int, int]] = set()
    with _collector_paused():
        for piece in _pieces(len(pairs.i)):
            found.update(_keys(pairs, piece))
    return found


def matrix(pairs: Pairs, shape: tuple[int, int], output_type: str) -> Any:
    """The distances as one of `MATRIX_TYPES`. Zeros are stored."""
    count = len(pairs.i)
    is_hashed = output_type.startswith(("dict", "dok"))
    _require((_HASHED_BYTES if is_hashed else _RECORD.itemsize) * count, count, output_type)
    if output_type == "dict":
        entries: dict[tuple[int, int], float] = {}
        with _collector_paused():
            for piece in _pieces(count):
                entries.update(
                    zip(_keys(pairs, piece), pairs.distances[piece].tolist(), strict=True)
                )
        return entries
    if output_type == "ndarray":
        records = np.empty(count, _RECORD)
        records["i"], records["j"], records["v"] = pairs
        return records
    return _sparse(pairs, shape, output_type)


def _sparse(pairs: Pairs, shape: tuple[int, int], output_type: str) -> Any:
    try:
        from scipy import sparse
    except ImportError as error:
        raise ImportError(
            f'output_type="{output_type}" needs the scipy extra: pip install ".[scipy]"'
        ) from error
    coo = sparse.coo_array if output_type.endswith("array") else sparse.coo_matrix
    entries = coo((pairs.distances, (pairs.i, pairs.j)), shape=shape)
    if output_type.startswith("coo"):
        return entries
    entries.has_canonical_format = True  # no pair comes twice, so `todok` need not sort them
    with _collector_paused():
        return entries.todok()


def _keys(pairs: Pairs, piece: slice) -> Iterator[tuple[int, int]]:
    return zip(pairs.i[piece].tolist(), pairs.j[piece].tolist(), strict=True)


def _pieces(count: int) -> Iterator[slice]:
    return (slice(start, start + _PIECE) for start in range(0, count, _PIECE))


def _require(size: int, count: int, form: str) -> None:
    advice = "use nearwood.KDTree's iter_radius for them in pieces, or its count_radius"
    memory.require(size, f"{count:,} matches as {form}", advice)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """These containers hold no cycles, yet looking for some would take longer than the search."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()
