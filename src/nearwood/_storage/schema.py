"""A snapshot as a description and named arrays, and back again. See docs/file-format.md.

A file and a pickle hold the same. But a file encodes names and values, and is checked on loading.
"""

import dataclasses
import os
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import metrics
from .._base import inputs
from .._base.errors import FormatError
from .._base.types import MISSING, Array
from .._index import building, static
from .._index.segment import IDENTITY, Segment
from .._index.snapshot import Snapshot
from .._index.static import Plan, StaticTree
from .._kernels.integrity import StoredTree
from .._kernels.layout import BLOCK, NODE, Points
from . import container, encoding, soundness
from .container import require

Arrays = dict[str, Array]
Description = dict[str, Any]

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
    "mahalanobis": metrics.Mahalanobis,
}
_NAMES = ("columns", "value_columns")
# What a header or a description of the wrong form sets off as it is taken apart.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save(
    path: str | os.PathLike[str], snapshot: Snapshot, metadata: dict[str, Any], workers: int
) -> None:
    if not isinstance(metadata, dict):
        raise TypeError(f"metadata must be a dict, not {type(metadata).__name__}")
    if type(snapshot.plan.metric) not in _METRICS.values():
        raise encoding.unsavable("a function as metric")
    description, arrays = to_pickle(snapshot, workers)
    description |= {key: encoding.pack_name(description[key]) for key in _NAMES}
    description["values"] = None
    if "values" in arrays:
        description["values"], packed = encoding.pack_values(arrays["values"])
        arrays |= packed
    arrays["metadata"] = encoding.pack_metadata(metadata)
    arrays["description"] = encoding.to_json(description)
    container.write(path, arrays, workers)


def to_pickle(snapshot: Snapshot, workers: int) -> tuple[Description, Arrays]:
    """What a file holds, with names, values and a function as metric left as they are."""
    plan, arrays, values = snapshot.plan, {}, snapshot.no_values
    description = {
        "count": snapshot.size,
        "next_index": snapshot.next_index,
        "dimensions": plan.dimensions,
        "columns": plan.columns,
        "metric": _describe_metric(plan.metric),
        "split": plan.split,
        "leaf_size": plan.leaf_size,
        "value_columns": plan.value_columns,
        "is_metric_assumed": plan.is_metric_assumed,
    }
    if snapshot.size:
        segment = snapshot.whole(workers)
        if segment.static.is_borrowed:
            segment = Segment.build([segment.contents()], plan, workers)
        arrays, values = _arrays_of(segment), segment.values
    return description, arrays if values is None else {**arrays, "values": values}


def _describe_metric(metric: metrics.Metric) -> Description | metrics.Metric:
    for name, kind in _METRICS.items():
        if type(metric) is kind:
            keys = [field.name for field in dataclasses.fields(metric) if field.init]
            given = {key: item for key in keys if (item := getattr(metric, key)) is not None}
            return {"name": name} | {key: np.float64(item).tolist() for key, item in given.items()}
    return metric


def _arrays_of(segment: Segment) -> Arrays:
    built = segment.static
    points = built.in_columns()
    nodes, boxes = building.fit_boxes(points, [static.restored_nodes(built)], 1)
    arrays = {
        "coords": points.coords,
        "ids": points.ids,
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
        description = encoding.from_json(arrays["description"])
        description |= {key: encoding.unpack_name(description.get(key)) for key in _NAMES}
        values = None
        if description["values"] is not None:
            values = encoding.unpack_values(description["values"], arrays)
        return _snapshot_from(description, arrays, values, workers, is_trusted=False), metadata
    except FormatError as error:
        raise FormatError(f"cannot load {path}: {error}") from None
    except _MALFORMED as error:
        raise FormatError(f"cannot load {path}: it is damaged: {error!r:.200}") from error


def from_pickle(description: Description, arrays: Arrays) -> Snapshot:
    """The way back from `to_pickle`. A pickle can run any code, so checks would protect nobody."""
    values = np.asarray(arrays["values"]) if "values" in arrays else None
    return _snapshot_from(description, arrays, values, 1, is_trusted=True)


def _snapshot_from(
    description: Description, arrays: Arrays, values: Array | None, workers: int, is_trusted: bool
) -> Snapshot:
    plan = _plan_from(description)
    count = _integer(description, "count", 0, inputs.MAX_POINTS)
    next_index = _integer(description, "next_index", count, MISSING // 2)
    no_values = None if values is None else values[:0].copy()
    require(values is None or len(values) == count, "it has not one value for each point")
    if (names := plan.value_columns) is not None:
        width = None if values is None else values.shape[1:]
        is_named = isinstance(names, tuple) and width == (len(names),)
        require(is_named, "it has not one name for each column of its values")
    if not count:
        return Snapshot(plan, (), next_index, no_values)
    indices = IDENTITY
    if "indices" in arrays:
        indices = for_kernels(_take(arrays, "indices", (count,), np.int64))
        soundness.check_indices(indices, next_index)
    shaped = _shaped(arrays, count, plan)
    built = static_from(shaped, count, workers, None if is_trusted else plan).compact(plan.metric)
    return Snapshot(plan, (Segment.of(built, indices, values),), next_index, no_values)


def _plan_from(description: Description) -> Plan:
    dimensions = _integer(description, "dimensions", 1, inputs.MAX_DIMENSIONS)
    columns, metric = description["columns"], description["metric"]
    is_named = isinstance(columns, tuple) and len(columns) == dimensions
    require(columns is None or is_named, "it has not one name for each column")
    return Plan(
        dimensions,
        columns,
        metric if isinstance(metric, metrics.Metric) else _metric_from(dict(metric), dimensions),
        inputs.choice(description["split"], "split", static.SPLITS),
        inputs.positive_integer(description["leaf_size"], "leaf_size"),
        value_columns=description["value_columns"],
        is_metric_assumed=description.get("is_metric_assumed") is True,
    )


def _metric_from(given: dict[str, Any], dimensions: int) -> metrics.Metric:
    kind, period = _METRICS[given.pop("name")], given.pop("period", None)
    metric = (metrics.Minkowski if kind is metrics.Periodic else kind)(**given)
    return metrics.resolve(metric, period, dimensions, None)


def _shaped(arrays: Arrays, count: int, plan: Plan) -> Arrays:
    """The arrays of a static tree that this plan needs, each of the right shape and type."""
    embedded = plan.metric.embed(np.empty((0, plan.dimensions)), "points").shape[1]
    width, size = len(arrays["ids"]), len(arrays["nodes"])
    require(width >= count and size, "it has too few points or nodes")
    floats = (np.float64, np.float32)
    coords = _take(arrays, "coords", (embedded, width), *floats[: 1 if plan.metric.embeds else 2])
    ids = _take(arrays, "ids", (width,), np.int32)
    require(not (coords[:, count:].any() or ids[count:].any()), "its padding is not zero")
    words = _take(arrays, "nodes", (size, _NODE.itemsize // 8), np.int64)
    shaped = {"coords": coords, "ids": ids, "nodes": words.view(_NODE).ravel()}
    shaped["boxes"] = _take(arrays, "boxes", (size, 2 * embedded), np.float64)
    if plan.split != "midpoint":
        shaped["axes"] = _take(arrays, "axes", (count,), np.int32)
    if plan.metric.embeds:
        shaped["originals"] = _take(arrays, "originals", (count, plan.dimensions), *floats)
    return shaped


def static_from(
    arrays: Arrays, count: int, workers: int, check_against: Plan | None = None
) -> StaticTree:
    """A static tree on arrays of the right shapes, which are copied only if they must be."""
    ready = {name: for_kernels(array) for name, array in arrays.items() if array is not None}
    points = Points(ready["coords"], ready["ids"])
    if points.coords.shape[1] < count + BLOCK:
        points = building.copy_points(points.coords.T[:count], "coords", workers)
        points.ids[:count] = ready["ids"][:count]
    stored = StoredTree(count, points, _as_records(ready["nodes"], NODE), ready["boxes"])
    axes, originals = ready.get("axes", np.empty(0, np.int32)), ready.get("originals")
    if check_against is not None:
        soundness.check(stored, axes, originals, check_against, workers)
    return StaticTree(*stored, axes, originals)


def for_kernels(array: Array) -> Array:
    """The array in the one form for which kernels are compiled: plain, aligned and writable.

    Dask and joblib hand over read-only memory. Nothing writes to a built tree, so that memory is
    only labelled as writable: a copy would end its sharing among processes.
    """
    array = np.require(array, requirements=["C", "A", "E"])
    if not array.flags.writeable:
        interface = {**array.__array_interface__, "data": (array.ctypes.data, False)}
        array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
    # Unpickling makes a second object for a dtype, and fast paths tell dtypes by identity.
    return array if array.dtype.names else array.view(array.dtype.type)


def _integer(description: Description, name: str, least: int, most: int) -> int:
    number = description[name]
    require(type(number) is int and least <= number <= most, f"its {name} is out of range")
    return number


def _take(arrays: Arrays, name: str, shape: tuple[int, ...], *dtypes: type) -> Array:
    array = arrays[name]
    require(array.shape == shape and array.dtype in dtypes, f"{name} has the wrong shape or type")
    return array
