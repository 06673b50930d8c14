"""A snapshot as the named arrays of a file, and back again. docs/file-format.md describes them."""

import dataclasses
import os
from typing import Any

import numpy as np

from .. import metrics
from .._base import inputs
from .._base.types import MISSING, Array
from .._index import building, static
from .._index.segment import IDENTITY, Segment
from .._index.snapshot import Snapshot
from .._index.static import Plan, StaticTree
from .._kernels.integrity import StoredTree
from .._kernels.layout import BLOCK, NODE, Points
from . import container, encoding, soundness
from .container import FormatError, require

Arrays = dict[str, Array]

# The file's own record. Should the kernels' `NODE` ever differ, nodes are converted.
_NODE = np.dtype(
    [("cut", "<f8")]
    + [(name, "<i4") for name in ("axis", "right", "start", "end", "lowest_id", "depth")]
)
_METRICS: dict[str, type[metrics.Metric]] = {
    "minkowski": metrics.Minkowski,
    "periodic": metrics.Periodic,
    "cosine": metrics.Cosine,
    "geographic": metrics.Geographic,
    "sky": metrics.Sky,
}
# What a header or a description of the wrong form sets off as it is taken apart.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save(
    path: str | os.PathLike[str], snapshot: Snapshot, metadata: dict[str, Any], workers: int
) -> None:
    if not isinstance(metadata, dict):
        raise TypeError(f"metadata must be a dict, not {type(metadata).__name__}")
    plan, values = snapshot.plan, snapshot.no_values
    description = {
        "count": snapshot.size,
        "next_index": snapshot.next_index,
        "dimensions": plan.dimensions,
        "columns": encoding.pack_name(plan.columns),
        "metric": _describe_metric(plan.metric),
        "split": plan.split,
        "leaf_size": plan.leaf_size,
        "values": None,
        "value_columns": encoding.pack_name(plan.value_columns),
        "is_metric_assumed": plan.is_metric_assumed,
    }
    arrays = {"metadata": encoding.to_json(metadata)}
    if snapshot.size:
        segment = snapshot.whole(workers)
        if segment.static.is_borrowed:
            segment = Segment.build([segment.contents()], plan, workers)
        arrays |= _arrays_of(segment)
        values = segment.values
    if values is not None:
        description["values"], packed = encoding.pack_values(values)
        arrays |= packed
    container.write(path, {**arrays, "description": encoding.to_json(description)}, workers)


def _describe_metric(metric: metrics.Metric) -> dict[str, Any]:
    for name, kind in _METRICS.items():
        if type(metric) is kind:
            given = [field.name for field in dataclasses.fields(metric) if field.init]
            return {"name": name} | {
                key: np.float64(getattr(metric, key)).tolist() for key in given
            }
    raise encoding.unsavable("a function as metric")


def _arrays_of(segment: Segment) -> Arrays:
    built = segment.static
    nodes, boxes = building.fit_boxes(built.points, [static.restored_nodes(built)], 1)
    arrays = {
        "coords": built.points.coords,
        "ids": built.points.ids,
        "nodes": _as_records(nodes, _NODE).view("<i8").reshape(len(nodes), -1),
        "boxes": boxes,
        "indices": segment.tree.indices,
        "axes": built.axes,
        "originals": built.originals,
    }
    return {name: array for name, array in arrays.items() if array is not None and array.size}


def _as_records(nodes: Array, dtype: np.dtype[Any]) -> Array:
    if nodes.dtype == dtype:
        return nodes.view(dtype)
    return nodes[list(dtype.names or ())].astype(dtype)


def load(path: str | os.PathLike[str], mmap: bool, workers: int) -> tuple[Snapshot, dict[str, Any]]:
    """The snapshot and the metadata in a file."""
    path = os.fspath(path)
    try:
        arrays = container.read(path, mmap, workers)
        metadata = encoding.from_json(arrays["metadata"])
        require(isinstance(metadata, dict), "its metadata is not a JSON object")
        return _snapshot_from(arrays, workers), metadata
    except FormatError as error:
        raise FormatError(f"cannot load {path}: {error}") from None
    except _MALFORMED as error:
        raise FormatError(f"cannot load {path}: it is damaged: {error!r:.200}") from error


def _snapshot_from(arrays: Arrays, workers: int) -> Snapshot:
    description = encoding.from_json(arrays["description"])
    plan = _plan_from(description)
    count = _integer(description, "count", 0, inputs.MAX_POINTS)
    next_index = _integer(description, "next_index", count, MISSING // 2)
    values = no_values = None
    if description["values"] is not None:
        values = encoding.unpack_values(description["values"], arrays)
        require(len(values) == count, "it has not one value for each point")
        no_values = values[:0].copy()
    if (names := encoding.unpack_name(description.get("value_columns"))) is not None:
        width = None if values is None else values.shape[1:]
        is_named = isinstance(names, tuple) and width == (len(names),)
        require(is_named, "it has not one name for each column of its values")
        plan = plan._replace(value_columns=names)
    if not count:
        return Snapshot(plan, (), next_index, no_values)
    indices = IDENTITY
    if "indices" in arrays:
        indices = _take(arrays, "indices", (count,), np.int64)
        soundness.check_indices(indices, next_index)
    segment = Segment.of(_static_from(arrays, count, plan, workers), indices, values)
    return Snapshot(plan, (segment,), next_index, no_values)


def _plan_from(description: dict[str, Any]) -> Plan:
    dimensions = _integer(description, "dimensions", 1, inputs.MAX_DIMENSIONS)
    columns = encoding.unpack_name(description["columns"])
    is_named = isinstance(columns, tuple) and len(columns) == dimensions
    require(columns is None or is_named, "it has not one name for each column")
    return Plan(
        dimensions,
        columns,
        _metric_from(dict(description["metric"]), dimensions),
        inputs.choice(description["split"], "split", static.SPLITS),
        inputs.positive_integer(description["leaf_size"], "leaf_size"),
        is_metric_assumed=description.get("is_metric_assumed") is True,
    )


def _metric_from(given: dict[str, Any], dimensions: int) -> metrics.Metric:
    kind, period = _METRICS[given.pop("name")], given.pop("period", None)
    metric = (metrics.Minkowski if kind is metrics.Periodic else kind)(**given)
    if kind is metrics.Geographic:
        require(all(0 < size < 1e150 for size in given.values()), "its sphere has no size")
    return metrics.resolve(metric, period, dimensions, None)


def _static_from(arrays: Arrays, count: int, plan: Plan, workers: int) -> StaticTree:
    embedded = plan.metric.embed(np.ones((1, plan.dimensions)), "points").shape[1]
    width, size = len(arrays["ids"]), len(arrays["nodes"])
    require(width >= count and size, "it has too few points or nodes")
    floats = (np.float64, np.float32)
    coords = _take(arrays, "coords", (embedded, width), *floats[: 1 if plan.metric.embeds else 2])
    points = Points(coords, _take(arrays, "ids", (width,), np.int32))
    require(not (coords[:, count:].any() or points.ids[count:].any()), "its padding is not zero")
    if width < count + BLOCK:
        padded = building.copy_points(coords.T[:count], coords.dtype, "coords", workers)
        padded.ids[:count] = points.ids[:count]
        points = padded
    records = _take(arrays, "nodes", (size, _NODE.itemsize // 8), np.int64).view(_NODE).ravel()
    boxes = _take(arrays, "boxes", (size, 2 * embedded), np.float64)
    axes, originals = np.empty(0, np.int32), None
    if plan.split != "midpoint":
        axes = _take(arrays, "axes", (count,), np.int32)
    if plan.metric.embeds:
        originals = _take(arrays, "originals", (count, plan.dimensions), *floats)
    stored = StoredTree(count, points, _as_records(records, NODE), boxes)
    soundness.check(stored, axes, originals, plan, workers)
    return StaticTree(*stored, axes, originals)


def _integer(description: dict[str, Any], name: str, least: int, most: int) -> int:
    number = description[name]
    require(type(number) is int and least <= number <= most, f"its {name} is out of range")
    return number


def _take(arrays: Arrays, name: str, shape: tuple[int, ...], *dtypes: type) -> Array:
    array = arrays[name]
    require(array.shape == shape and array.dtype in dtypes, f"{name} has the wrong shape or type")
    return array.view(array.dtype.type)
