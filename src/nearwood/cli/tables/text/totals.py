"""Telling a last row of totals from a point. A filling station may be called Total."""

import re
from collections.abc import Iterable

import numpy as np

from ...._base.types import Array

_LABEL = re.compile(
    r"\W*((grand|sub)\W*)?(totals?|totale?s?|totaal|totalt|sum|summe|summa|suma|somme|soma|gesamt"
    r"(summe|ergebnis)?|insgesamt|ergebnis|razem|итого|всего|合计|合計|总计|합계|average|mean|"
    r"mittelwert|σ)\b",
    re.IGNORECASE,
)
_FEWEST_UNLABELLED = 8  # rows above; among fewer, a point may well be the sum of the others


def is_label(cell: object) -> bool:
    return isinstance(cell, str) and _LABEL.match(cell) is not None


def stands_out(last: Array, others: Array) -> bool:
    """Whether a row is so far beyond those before it that the sums are worth taking."""
    return bool((np.abs(last) > 2 * np.fmax.reduce(np.abs(others), initial=0)).any())


def sums_up(last: Array, above: Iterable[Array], is_labelled: bool) -> bool:
    """Whether each number in `last` is the sum of its column, or with a label perhaps the mean."""
    sums, sizes, counts = np.zeros((3, len(last)))
    with np.errstate(all="ignore"):
        for points in above:
            sums += np.nansum(points, axis=0)
            sizes += np.nansum(np.abs(points), axis=0)
            counts += np.count_nonzero(~np.isnan(points), axis=0)
        # The cells may be rounded for show, and their sum not.
        slack = (1e-2 if is_labelled else 1e-4) * np.abs(sums) + 1e-9 * sizes
        is_sum = np.abs(last - sums) <= slack
        is_mean = np.isclose(last, sums / counts, rtol=1e-9, atol=0)
    if is_labelled:
        return counts.max() > 1 and bool((is_sum | is_mean | np.isnan(last)).all())
    return counts.min() >= _FEWEST_UNLABELLED and bool(is_sum.all())
