"""Comparing the pandas indexes of two Dask objects without bringing them to one machine."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base import frames
from .blocks import Lengths, starts_of


class IndexDigest(NamedTuple):
    """Sums over the hashes of an index's labels, modulo 2**64. Blocks of any size add up alike."""

    labels: int  # the plain sum, which is the same in any order
    order: int  # each hash times its row number


def digest(block: Any) -> IndexDigest | None:
    if (index := frames.index_of(block)) is None:
        return None
    from pandas.util import hash_pandas_object

    hashes = hash_pandas_object(index).to_numpy()
    return IndexDigest(int(hashes.sum()), int(hashes @ np.arange(len(index), dtype=np.uint64)))


def joined(parts: Sequence[IndexDigest | None], lengths: Lengths) -> IndexDigest | None:
    labels = order = 0
    for part, start in zip(parts, starts_of(lengths), strict=True):
        if part is None:
            return None
        labels, order = labels + part.labels, order + part.order + start * part.labels
    return IndexDigest(labels % 2**64, order % 2**64)


def refuse_reordered(ours: IndexDigest | None, theirs: IndexDigest | None, names: str) -> None:
    """As `labels.check_aligned`: refuse the same labels in two orders."""
    if ours and theirs and ours.labels == theirs.labels and ours.order != theirs.order:
        raise ValueError(
            f"{names} have the same index in different orders. Take both from one frame, or pass "
            "arrays to pair them by position"
        )
