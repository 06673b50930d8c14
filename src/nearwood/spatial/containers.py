"""The engine's flat results as the lists, sets, dictionaries and matrices that SciPy returns."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._base import garbage, memory
from .._base.types import Array
from ..results import Matches, Pairs

MATRIX_TYPES = ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray")

_RECORD = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)
# So many are converted at once: they stay in the cache, and Ctrl-C is heard.
_ROWS, _PAIRS = 2**8, 2**12
_SHARING_PAYS = 4  # uses of each index, on average
_SHORT_ROW = 8  # up to here, slicing a list beats slicing an array

# Bytes, at the peak, when a hash table has just grown.
_LIST_BYTES, _SLOT_BYTES, _INT_BYTES, _HASHED_BYTES = 96, 8, 32, 256


def lists(matches: Matches) -> list[list[int]]:
    """A list of indices for each query."""
    count, limit = len(matches.indices), matches.index_limit
    if count + len(matches) < _PAIRS:
        return _cut(matches.indices, matches.offsets)
    objects = _INT_BYTES * min(count, _SHARING_PAYS * limit) + _LIST_BYTES * len(matches)
    _require(objects + _SLOT_BYTES * count, count, "lists")
    prepare = _sharing(count, limit)
    found: list[list[int]] = []
    with garbage.paused():  # it would search the lists for cycles, again and again
        for row in range(0, len(matches), _ROWS):
            offsets = matches.offsets[row : row + _ROWS + 1]
            indices = prepare(matches.indices[offsets[0] : offsets[-1]])
            found += _cut(indices, offsets - offsets[0])
    return found


def _cut(indices: Array, offsets: Array) -> list[list[int]]:
    runs = itertools.pairwise(offsets.tolist())
    if len(indices) > _SHORT_ROW * len(offsets):
        return [indices[start:end].tolist() for start, end in runs]
    flat = indices.tolist()
    return [flat[start:end] for start, end in runs]


def array_of_lists(matches: Matches, shape: tuple[int, ...]) -> Array:
    return np.fromiter(lists(matches), object, len(matches)).reshape(shape)


def pair_array(pairs: Pairs) -> Array:
    _require(2 * pairs.i.nbytes, len(pairs.i), "an array")
    return np.stack(pairs[:2], axis=1)


def pair_set(pairs: Pairs, limit: int) -> set[tuple[int, int]]:
    _require(_HASHED_BYTES * len(pairs.i), len(pairs.i), "a set")
    found: set[tuple[int, int]] = set()
    for _, keys in _keys(pairs, limit):
        found.update(keys)
    return found


def matrix(pairs: Pairs, shape: tuple[int, int], output_type: str) -> Any:
    """The distances as one of `MATRIX_TYPES`. Zeros are stored."""
    count = len(pairs.i)
    is_hashed = output_type.startswith(("dict", "dok"))
    _require((_HASHED_BYTES if is_hashed else _RECORD.itemsize) * count, count, output_type)
    if output_type == "dict":
        entries: dict[tuple[int, int], float] = {}
        for piece, keys in _keys(pairs, max(shape)):
            entries.update(zip(keys, pairs.distances[piece].tolist(), strict=True))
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
    return entries.todok()


def _keys(pairs: Pairs, limit: int) -> Iterator[tuple[slice, Iterator[tuple[int, int]]]]:
    """The pairs as tuples, a piece at a time."""
    prepare = _sharing(2 * len(pairs.i), limit)
    for start in range(0, len(pairs.i), _PAIRS):
        piece = slice(start, start + _PAIRS)
        i, j = prepare(pairs.i[piece]), prepare(pairs.j[piece])
        yield piece, zip(i.tolist(), j.tolist(), strict=True)


def _sharing(count: int, limit: int) -> Callable[[Array], Array]:
    """A step before `tolist`, for `count` indices in all, each below `limit`.

    When they repeat, one int object for each is quicker to hand out than new ones, and smaller.
    """
    return np.arange(limit).astype(object).take if count > _SHARING_PAYS * limit else np.asarray


def _require(size: int, count: int, form: str) -> None:
    advice = "use nearwood.KDTree's iter_radius for them in pieces, or its count_radius"
    memory.require(size, f"{count:,} matches as {form}", advice)
