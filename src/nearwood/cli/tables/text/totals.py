"""Telling last rows of totals from points. A filling station may be called Total."""

import itertools
import re
from collections.abc import Iterable, Sequence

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
_FEWEST_UNLABELLED = 8  # rows above; among fewer, a point may well be the sum of the others

Labels = dict[int, re.Match[str]]  # by column


def suspects(batch: Sequence[pa.Array], filled: Sequence[int]) -> dict[int, Labels]:
    """The labelled rows with which the `filled` ones end, or else the last."""
    from_the_end = ((row, _labels(batch, row)) for row in filled[: -MOST_ROWS - 1 : -1])
    labelled = list(itertools.takewhile(lambda pair: pair[1], from_the_end))
    return dict(labelled[::-1]) or {filled[-1]: {}}


def stands_out(last: Array, others: Array) -> bool:
    """Whether a row is so far beyond those before it that the sums are worth taking."""
    return bool((np.abs(last) > 2 * np.fmax.reduce(np.abs(others), initial=0)).any())


@np.errstate(all="ignore")
def first_of(ends: Array, labels: Sequence[Labels], above: Iterable[Array]) -> int | None:
    """The place among `ends` from which they sum up the rows before, if they do."""
    tally = sum(map(_tally, above))
    # The cells may be rounded for show, and their sum not. An exact match goes first.
    for leeway, first in itertools.product((0, 1e-2 if labels[0] else 1e-4), range(len(ends))):
        sums, sizes, counts = tally + _tally(ends[:first])
        for end, own in zip(ends[first:], labels[first:], strict=True):
            slack = leeway * np.abs(sums) + 1e-9 * sizes
            is_sum, is_empty = np.abs(end - sums) <= slack, np.isnan(end)
            if any(label["mean"] for label in own.values()):
                is_sum = _is_rounded(end, sums / counts)
            if own and counts.max() > 1 and (is_sum | is_empty).all():
                return first
            if counts.min() >= _FEWEST_UNLABELLED and is_sum.all():
                return first
            if own and counts.min() > 4 and (np.abs(2 * end - sums) <= 1e-9 * sizes).all():
                raise UnreadableError("has subtotals among its rows; delete those")
    return None


def _labels(batch: Sequence[pa.Array], row: int) -> Labels:
    found = (_LABEL.match(column[row].as_py() or "") for column in batch)
    return {at: label for at, label in enumerate(found) if label}


def _tally(points: Array) -> Array:
    """Each column's sum, sum of magnitudes, and count."""
    return np.array([np.nansum(own, axis=0) for own in (points, np.abs(points), ~np.isnan(points))])


def _is_rounded(shown: Array, exact: Array) -> Array:
    return np.any([np.isclose(shown, exact.round(digits), 1e-9, 0) for digits in range(16)], axis=0)
