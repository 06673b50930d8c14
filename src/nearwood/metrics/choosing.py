"""From the arguments `metric` and `period` to a metric."""

import math
from typing import Any

from .._base import axes, inputs, labels
from .._base.types import Columns
from .angles import Cosine, Geographic, Sky
from .base import Metric
from .functions import Function
from .norms import NAMED_POWERS, Minkowski, Periodic, checked_period

_NAMED: dict[str, Metric] = {
    **{name: Minkowski(p) for name, p in NAMED_POWERS.items()},
    "cosine": Cosine(),
    "geographic": Geographic(),
    "sky": Sky(),
}


def resolve(metric: Any, period: Any, dimensions: int, columns: Columns) -> Metric:
    """Make the metric that `KDTree`'s arguments describe.

    Parameters
    ----------
    metric : str, Metric, callable or None
        `None` is Euclidean, unless the columns are named as angles.
    period : float, array-like or None
        The lengths of a periodic box.
    dimensions, columns
        As in `Metric.check_axes`.

    Returns
    -------
    Metric

    Examples
    --------
    >>> resolve("manhattan", 10, 2, None)
    Periodic(p=1.0, period=(10.0, 10.0))
    """
    if metric is None:
        refuse_angles(columns)
        metric = "euclidean"
    if period is not None:
        labels.names_of(period, "period", columns)
    if isinstance(metric, str):
        metric = _NAMED.get(metric) or inputs.choice(metric, "metric", tuple(_NAMED))
    resolved = metric if isinstance(metric, Metric) else Function(metric)
    if period is not None and min(lengths := checked_period(period, dimensions)) < math.inf:
        if not isinstance(resolved, Minkowski):
            raise ValueError(f"period cannot be used with a {resolved.name} metric")
        resolved.check_axes(dimensions, columns)
        resolved = Periodic(resolved.p, lengths, weights=resolved.weights)
    resolved.check_axes(dimensions, columns)
    return resolved


def refuse_angles(columns: Columns) -> None:
    """Refuse to take degrees for lengths, when the caller has named no metric.

    Parameters
    ----------
    columns : tuple or None
        The names of the coordinates.

    Examples
    --------
    >>> refuse_angles(("latency", "longevity"))
    >>> refuse_angles(("lat", "lon"))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: the columns ['lat', 'lon'] include a latitude and a longitude, ...
    """
    if columns is not None and (metric := axes.metric_for(columns)):
        first, second = (role.value for role in axes.ORDER[metric])
        raise ValueError(
            f"the columns {list(columns)!s:.200} include a {first} and a {second}, and degrees are "
            f'not lengths; build the tree from ({first}, {second}) with metric="{metric}", or '
            'pass metric="euclidean" to measure in the numbers as they are'
        )
