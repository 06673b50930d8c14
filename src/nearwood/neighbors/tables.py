"""scikit-learn's checks of `X` and `y`. NaN in `X` is left to the search, which names the row."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from .._base import inputs
from .._base.types import EXACT_INTEGERS, Array


def validated(estimator: Any, X: Any, *y: Any, reset: bool = True, **options: Any) -> Any:
    """As `validate_data`, which gives `X`, or a pair if there is a `y`.

    `validate_data` takes longer than a small search, so plain numbers skip most of it.
    """
    is_frame = _is_plain_frame(X)
    rows = inputs.reals(X, "X") if is_frame else X
    if not _is_plain(rows):
        checked = validate_data(estimator, X, *y, reset=reset, ensure_all_finite=False, **options)
        _refuse_rounding(X, checked[0] if y else checked)
        return checked
    if y and not _is_plain_target(y[0], len(rows)):
        y = validate_data(estimator, rows, *y, ensure_all_finite=False, **options)[1:]
    if reset:
        estimator.n_features_in_ = rows.shape[1]
    has_names = is_frame or hasattr(estimator, "feature_names_in_")
    if has_names or rows.shape[1] != estimator.n_features_in_:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    return (rows, *y) if y else rows


def as_rows(X: Any) -> Array:
    """As `check_array`."""
    if _is_plain(X):
        return X
    rows = check_array(X, ensure_all_finite=False)
    _refuse_rounding(X, rows)
    return rows


def _is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiu"


def _is_plain_frame(X: Any) -> bool:
    """Whether it is a pandas frame of NumPy's numbers."""
    if not (hasattr(type(X), "iloc") and X.ndim == 2):
        return False
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in set(X.dtypes))


def _is_plain_target(y: Any, count: int) -> bool:
    if type(y) is not np.ndarray or y.shape != (count,):
        return False
    return y.dtype.kind in "biuU" or (y.dtype.kind == "f" and bool(np.isfinite(y).all()))


def _refuse_rounding(given: Any, rows: Any) -> None:
    """Raise if scikit-learn rounded large integers, as it does in a table that also has floats."""
    is_converted = isinstance(rows, np.ndarray) and rows.dtype == np.float64
    if is_converted and max(rows.max(), -rows.min()) >= EXACT_INTEGERS:
        inputs.reals(given, "X")
