"""Making snapshots: the first one, and the next one after a change."""

from typing import Any

import numpy as np

from .._base import inputs, labels, payloads, threads
from .._base.row_errors import renumbered
from .._base.types import TINY_COORDINATE, Array
from ..metrics import Metric
from . import static
from .buffer import MOST_AT_ONCE, Buffer
from .segment import IDENTITY, Contents, Segment
from .settling import check_rows, settled
from .snapshot import Snapshot, locate
from .static import Plan


def first(rows: Array, values: Any, plan: Plan, workers: int) -> Snapshot:
    own = None if values is None else payloads.as_values(values, len(rows))
    plan = _with_value_names(plan, values, own)
    segments = (Segment.of(static.build(rows, plan, workers), IDENTITY, own),) if len(rows) else ()
    return _checked(Snapshot(plan, segments, len(rows), _emptied(own)))


def first_in_place(points: Any, values: Any, plan: Plan, workers: int) -> Snapshot:
    _check_borrowable(plan.metric)
    if not _can_reorder(points) or points.dtype not in (np.float64, np.float32):
        raise ValueError("in_place needs points to be a writable NumPy array of float64 or float32")
    if not (values is None or isinstance(values, list) or _can_reorder(values)):
        raise ValueError("in_place reorders values too, so they must be a list or a writable array")
    if not len(points):
        return first(points, values, plan, workers)
    own = None if values is None else payloads.as_values(values, len(points))
    _check_scale(max(-float(points.min()), float(points.max())), plan)

    def follow(order: Array) -> None:
        if own is not None:
            own[:] = own[order]
            values[:] = [values[row] for row in order.tolist()] if isinstance(values, list) else own

    built = static.build_in_place(np.asarray(points), plan, workers, follow)
    return Snapshot(plan, (Segment.of(built, IDENTITY, own),), len(points), _emptied(own))


def _check_borrowable(metric: Metric) -> None:
    if metric.embeds:
        raise ValueError(
            "in_place cannot be used with period, nor with a cosine, geographic, sky, weighted "
            "or Mahalanobis metric"
        )


def _can_reorder(array: Any) -> bool:
    if not isinstance(array, np.ndarray) or not (array.flags.writeable and array.flags.aligned):
        return False
    reach = array.itemsize  # a view whose rows overlap cannot be reordered
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < reach and array.size:
            return False
        reach += stride * (length - 1)
    return True


def _with_value_names(plan: Plan, values: Any, own: Array | None) -> Plan:
    """The first values with column names set them, and all later ones must agree."""
    if own is None or own.ndim != 2:
        return plan
    names = labels.names_of(values, "values", plan.value_columns)
    return plan._replace(value_columns=plan.value_columns or names)


def with_columns(snapshot: Snapshot, points: Any) -> Snapshot:
    """The first points with column names set them."""
    if snapshot.plan.columns is not None or (columns := labels.names_of(points, "points")) is None:
        return snapshot
    plan = snapshot.plan._replace(columns=columns)
    return Snapshot(plan, snapshot.segments, snapshot.next_index, snapshot.no_values)


def _emptied(values: Array | None) -> Array | None:
    return None if values is None else values[:0].copy()


def _checked(snapshot: Snapshot) -> Snapshot:
    # One ordinary coordinate settles it.
    if (
        snapshot.segments
        and abs((box := snapshot.segments[0].static.box).item(1)) < TINY_COORDINATE
    ):
        _check_scale(float(np.abs(box).max()), snapshot.plan)
    return snapshot


def _check_scale(largest: float, plan: Plan) -> None:
    if 0 < largest < TINY_COORDINATE and plan.metric.degree == 2:
        raise ValueError(
            f"points: every coordinate is below {TINY_COORDINATE:g}, where squared gaps vanish; "
            "rescale the data"
        )


def with_metric(snapshot: Snapshot, metric: Metric, workers: int) -> Snapshot:
    plan = snapshot.plan._replace(metric=metric, is_metric_assumed=False)
    segments = snapshot.segments
    if segments and not metric.embeds_like(snapshot.plan.metric):
        if segments[0].static.is_borrowed:
            _check_borrowable(metric)
        with renumbered(lambda row: snapshot.indices()[row]):
            segments = (Segment.build([segment.contents() for segment in segments], plan, workers),)
    return _checked(Snapshot(plan, segments, snapshot.next_index, snapshot.no_values))


def insert(snapshot: Snapshot, rows: Array, values: Any, workers: int | None) -> Snapshot:
    """Add rows under the next indices. `workers` is the tree's setting."""
    own = None if values is None else payloads.as_values(values, len(rows), snapshot.no_values)
    if not len(rows):
        return snapshot
    if own is not None or snapshot.no_values is not None or not snapshot.size:
        snapshot, own = _ready_for(snapshot, values, own)
    return snapshot.appended(rows, own) or _grown(snapshot, rows, own, threads.count(workers))


def _grown(snapshot: Snapshot, rows: Array, own: Array | None, workers: int) -> Snapshot:
    """Add rows that the buffer does not take: to a new buffer, or else by a build."""
    inputs.check_count(snapshot.size + len(rows))
    plan, next_index, no_values = snapshot.plan, snapshot.next_index, snapshot.no_values
    segments = snapshot.settled(workers)
    # A build must copy borrowed points now, and check the scale of points that are all zeros.
    can_wait = segments and not segments[0].static.is_borrowed and segments[0].static.box.any()
    if can_wait and len(rows) <= MOST_AT_ONCE:
        buffer = Buffer(plan, rows.dtype, next_index, no_values, inputs.MAX_POINTS - snapshot.size)
        buffer.append(next_index, rows, own)
        return Snapshot(plan, segments, next_index + len(rows), no_values, buffer)
    added = Contents(rows, np.arange(next_index, next_index + len(rows)), own)
    segments = settled(segments, added, plan, workers)
    return _checked(Snapshot(plan, segments, next_index + len(rows), no_values))


def _ready_for(snapshot: Snapshot, values: Any, own: Array | None) -> tuple[Snapshot, Array | None]:
    """The snapshot and the new values, such that they have one dtype, shape and set of names."""
    segments, no_values, plan = None, snapshot.no_values, snapshot.plan
    if not snapshot.size:  # it takes any values, and keeps its names only for ones that fit
        no_values = _emptied(own)
        if own is None or own.shape[1:] != (len(plan.value_columns or ()),):
            plan = plan._replace(value_columns=None)
    elif own is None or no_values is None:
        if own is None:
            raise ValueError("values: the tree has them, so new points must have them too")
        raise ValueError("values: the tree has none, so new points cannot have any")
    elif own.shape[1:] != no_values.shape[1:]:
        raise ValueError(
            f"values must each have the shape {no_values.shape[1:]}, not {own.shape[1:]}"
        )
    elif own.dtype != no_values.dtype:
        if payloads.common_dtype([no_values, own]) == no_values.dtype:
            own = payloads.converted(own, no_values.dtype)
        else:
            segments, own = _widened(snapshot.segments, own)
            no_values = _emptied(own)
    plan = _with_value_names(plan, values, own)
    if no_values is snapshot.no_values and plan.value_columns == snapshot.plan.value_columns:
        return snapshot, own
    return Snapshot(plan, segments or snapshot.segments, snapshot.next_index, no_values), own


def _widened(segments: tuple[Segment, ...], new: Array) -> tuple[tuple[Segment, ...], Array]:
    old = [segment.values for segment in segments if segment.values is not None]
    dtype = payloads.common_dtype([*old, new])
    pairs = zip(segments, old, strict=True)
    widened = [
        segment._replace(values=payloads.converted(values, dtype)) for segment, values in pairs
    ]
    return tuple(widened), payloads.converted(new, dtype)


def remove(
    snapshot: Snapshot, indices: Array, workers: int, moved: Contents | None = None
) -> Snapshot:
    """Drop flat, ascending, distinct indices; and store `moved` in their place."""
    segments, buffer, _ = snapshot.parts
    if buffer and len(indices) and indices[-1] >= buffer.first:
        segments, buffer = snapshot.settled(workers), None
    marked = list(segments)
    for number, (_, ids) in locate(indices, segments).items():
        marked[number] = segments[number].without(ids)
    rest = settled([segment for segment in marked if segment.size], moved, snapshot.plan, workers)
    return Snapshot(snapshot.plan, rest, snapshot.next_index, snapshot.no_values, buffer)


def move(snapshot: Snapshot, indices: Array, rows: Array, workers: int) -> Snapshot:
    """Give flat indices new coordinates."""
    if not len(indices):
        return snapshot
    check_rows(rows, snapshot.plan)
    order = indices.argsort(kind="stable")
    indices, rows = indices[order], rows.take(order, axis=0)
    if np.count_nonzero(is_repeat := indices[1:] == indices[:-1]):
        raise ValueError(f"indices: {indices[is_repeat.argmax()]} is given more than once")
    values = None if snapshot.no_values is None else snapshot.values(indices)
    return remove(snapshot, indices, workers, Contents(rows, indices, values))
