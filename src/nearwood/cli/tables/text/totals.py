"""Telling last rows of totals from points. A filling station may be called Total."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from ...._base.types import Array
from ..table import UnreadableError

MOST_ROWS = 8  # of totals, means and the like, below one table
_LABEL = re.compile(
    r"\W*(((grand|sub)\W*)?(totale?s?|totaal|totalt|sum|summe|summa|suma|somme|soma|gesamt(summe|"
    r"ergebnis)?|insgesamt|ergebnis|razem|итого|всего|合计|合計|总计|합계|σ)\b|"
    r"(?P<mean>average|mean|mittelwert|durchschnitt|moyenne)\b|"
    r"(min(imum)?|max(imum)?|median|count|anzahl|std|stdev)\W*$)",
    re.IGNORECASE,
)
# Of the rows above a sum that has no label. The last corner of a square is the sum of the others.
_FEWEST_SURE, _FEWEST_IN_DOUBT = 8, 3

Labels = dict[int, re.Match[str]]  # by column


def with_ends(
    batches: Iterator[list[pa.Array]], sources: Sequence[int]
) -> Iterator[tuple[list[pa.Array], bool]]:
    """Each batch, and whether the next has nothing in the `sources`. Totals stay in one batch."""
    batch = next(batches, None)
    if batch is None:
        return
    for following in batches:
        if len(following[0]) <= MOST_ROWS < len(batch[0]):
            batch = list(map(pa.concat_arrays, zip(batch, following, strict=True)))
            continue
        yield batch, all(following[at].null_count == len(following[at]) for at in sources)
        batch = following
    yield batch, True


def suspects(batch: Sequence[pa.Array], filled: Sequence[int]) -> dict[int, Labels]:
    """The labelled rows with which the `filled` ones end, or else the last."""
    from_the_end = ((row, _labels(batch, row)) for row in filled[::-1])
    labelled = list(itertools.takewhile(lambda pair: pair[1], from_the_end))
    return dict(labelled[::-1]) or {filled[-1]: {}}


def lacks_name(rows: Sequence[pa.Array]) -> bool:
    """Whether the last of some rows leaves a column empty that all the others fill."""
    return any(column.null_count == 1 and not column[-1].is_valid for column in rows)


def may_be_sum(points: Array) -> bool:
    """Whether the sums are worth taking: the points are few, or the last is far beyond the rest."""
    largest = np.fmax.reduce(np.abs(points[:-1]), initial=0)
    return len(points) <= _FEWEST_SURE or bool((np.abs(points[-1]) > 2 * largest).any())


@np.errstate(all="ignore")
def first_of(
    ends: Array, labels: Sequence[Labels], above: Iterable[Array], is_expected: bool, flag: str
) -> int | None:
    """The place among `ends` from which they sum up the rows before, if they do.

    If a sum `is_expected`, it needs neither a label nor many rows above it.
    """
    tally, fewest = sum(map(_tally, above)), 2 if is_expected else _FEWEST_SURE
    # The cells may be rounded for show, and their sum not. An exact match goes first.
    for leeway, first in itertools.product((0, 1e-2 if labels[0] else 1e-4), range(len(ends))):
        sums, sizes, counts, nonzero = tally + _tally(ends[:first])
        for end, own in zip(ends[first:], labels[first:], strict=True):
            slack = leeway * np.abs(sums) + 1e-9 * sizes
            is_sum, is_empty = np.abs(end - sums) <= slack, np.isnan(end)
            if any(label["mean"] for label in own.values()):
                is_sum = _is_rounded(end, sums / counts)
            if own and counts.max() > 1 and (is_sum | is_empty).all():
                return first
            # The centre of a ring about the origin is the sum of the ring.
            is_telling = is_sum.all() and (np.abs(end) > slack).any()
            if is_telling and nonzero.max() >= fewest:
                return first
            if is_telling and not leeway and (nonzero >= _FEWEST_IN_DOUBT).sum() > 1:
                raise UnreadableError(
                    f"ends in the sum of its other rows; pass {flag}totals to leave that row out, "
                    f"or {flag}no-totals if it is a point"
                )
            if own and counts.min() > 4 and (np.abs(2 * end - sums) <= 1e-9 * sizes).all():
                raise UnreadableError("has subtotals among its rows; delete those")
    return None


def _labels(batch: Sequence[pa.Array], row: int) -> Labels:
    found = (_LABEL.match(column[row].as_py() or "") for column in batch)
    return {at: label for at, label in enumerate(found) if label}


def _tally(points: Array) -> Array:
    """For each column: its sum, that of its magnitudes, its numbers, and those that are not 0."""
    sizes = np.abs(points)
    return np.array([np.nansum(own, axis=0) for own in (points, sizes, sizes >= 0, sizes > 0)])


def _is_rounded(shown: Array, exact: Array) -> Array:
    return np.any([np.isclose(shown, exact.round(digits), 1e-9, 0) for digits in range(16)], axis=0)
