"""What an estimator's parameters may be. By scikit-learn's rule, `fit` checks them."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from .._learn.voting import WEIGHTS

MODES = ("connectivity", "distance")

_ALGORITHMS = ("auto", "ball_tree", "kd_tree", "brute")


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


def _is_among(value: Any, words: tuple[str, ...]) -> bool:
    return isinstance(value, str) and value in words


# A metric that the tree does not know is left for scikit-learn to judge.
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "n_neighbors": ("an integer of 1 or more, or None", lambda k: k is None or _is_count(k)),
    "radius": (
        "a number of 0 or more, or None",
        lambda r: r is None or (isinstance(r, Real) and float(r) >= 0),
    ),
    "weights": (
        f"one of {WEIGHTS}, a function or None",
        lambda weights: weights is None or callable(weights) or _is_among(weights, WEIGHTS),
    ),
    "mode": (f"one of {MODES}", lambda mode: _is_among(mode, MODES)),
    "algorithm": (f"one of {_ALGORITHMS}", lambda name: _is_among(name, _ALGORITHMS)),
    "leaf_size": ("an integer of 1 or more", _is_count),
    "p": (
        "a positive number or None",
        lambda p: p is None or (isinstance(p, Real) and float(p) > 0),
    ),
    "metric_params": ("a dict or None", lambda given: given is None or isinstance(given, dict)),
    "n_jobs": ("an integer or None", lambda jobs: jobs is None or isinstance(jobs, Integral)),
}


def check(estimator: Any) -> None:
    for name, (wanted, is_valid) in _RULES.items():
        if hasattr(estimator, name) and not is_valid(value := getattr(estimator, name)):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be {wanted}, "
                f"not {value!r:.60}"
            )
