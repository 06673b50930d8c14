"""From scikit-learn's name and parameters for a metric to the tree's metric."""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np

from .. import metrics
from ..metrics.norms import NAMED_POWERS

_NAMES = {p: name for name, p in NAMED_POWERS.items()}
_WITHOUT_PARAMETERS: dict[str, metrics.Metric] = {
    **dict.fromkeys(("euclidean", "l2"), metrics.Minkowski(2.0)),
    **dict.fromkeys(("manhattan", "cityblock", "l1"), metrics.Minkowski(1.0)),
    **dict.fromkeys(("chebyshev", "infinity"), metrics.Minkowski(math.inf)),
    "cosine": metrics.Cosine(),
    "haversine": metrics.Geographic(radius=1.0, full_turn=2 * math.pi),
}


def effective_metric(metric: Any, p: Any, given: dict[str, Any] | None) -> tuple[Any, Any]:
    """The metric and its parameters as scikit-learn reports them: Minkowski's p=2 is Euclidean."""
    params = dict(given or {})
    if "p" in params and p is not None:
        warnings.warn("metric_params has a p, so the parameter p is ignored", SyntaxWarning, 4)
    if metric != "minkowski":
        return metric, params
    p, w = params.pop("p", p), params.pop("w", None)
    if not isinstance(p, Real):
        raise ValueError(f"metric='minkowski' needs a number as p, not {p!r:.60}")
    if w is None and float(p) in _NAMES:
        return _NAMES[float(p)], params
    return metric, {**params, "p": p, "w": w}


def tree_metric(name: Any, params: dict[str, Any], dimensions: int) -> metrics.Metric | None:
    """`None` if the tree has no such metric. Then scikit-learn searches, or names the mistake."""
    try:
        metric = _translated(name, params)
        if metric is not None:
            metric.check_axes(dimensions, None)
    except (ValueError, TypeError):
        return None
    return metric


def _translated(name: Any, params: dict[str, Any]) -> metrics.Metric | None:
    given = {key for key, item in params.items() if item is not None}
    if not isinstance(name, str):
        return None
    if name in ("minkowski", "p") and given <= {"p", "w"}:
        return metrics.Minkowski(float(params.get("p", 2)), params.get("w"))
    if name == "seuclidean" and given == {"V"}:
        with np.errstate(divide="ignore"):
            return metrics.Minkowski(2.0, 1 / np.asarray(params["V"], np.float64))
    if name == "mahalanobis" and given and given <= {"V", "VI"}:
        return metrics.Mahalanobis(params["VI"] if "VI" in given else np.linalg.inv(params["V"]))
    return None if params else _WITHOUT_PARAMETERS.get(name)


def is_stretched(metric: metrics.Metric) -> bool:
    """Whether it is weighted, standardised or Mahalanobis."""
    return metric.embeds and isinstance(metric, metrics.Minkowski | metrics.Mahalanobis)
