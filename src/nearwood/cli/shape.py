"""`nearwood shape`."""

import numpy as np
import pyarrow as pa

from .._base.types import Array
from . import output, pipeline
from .batches import Batch
from .messages import counted, listed, named, remark
from .options import Job, check_reach
from .space import Space

_NORMAL = ("nx", "ny", "nz")
_FEATURES = ("linearity", "planarity", "sphericity", "curvature")
_POLAR_SQUARED = 0.993306  # the Earth's polar radius over its equatorial one, squared


def run(job: Job, k: int | None, radius: str | None, toward: str | None) -> None:
    check_reach(k, radius)
    with pipeline.started(job) as work:
        searcher = work.load()
        space, dimensions = searcher.space, len(searcher.space.columns)
        if space.metric != "euclidean" or dimensions not in (2, 3):
            raise ValueError(
                "shape needs two or three coordinates that are lengths, with the Euclidean "
                f"metric, not {listed(space.columns)} with the {space.metric} one"
            )
        output.check_size(job.output, searcher.row_count)
        r = None if radius is None else space.distance(radius)
        viewpoint = None if toward is None else space.point(toward, "--toward")
        shapes_of, too_few = searcher.shapes(k and min(k, searcher.count), r, viewpoint), 0

        def answer(batch: Batch) -> list[Array]:
            nonlocal too_few
            shapes = shapes_of(batch)
            too_few += int((shapes.counts < dimensions).sum())
            normals = _by_axis(shapes.normals, batch.points, space, faces_up=toward is None)
            return [*normals.T, *(getattr(shapes, name) for name in _FEATURES), shapes.counts]

        added = [pa.field(name, "float64") for name in _NORMAL[:dimensions] + _FEATURES]
        kind = pa.int32() if output.is_scan(job.output) else pa.int64()
        added.append(pa.field("neighbors", kind, searcher.count < searcher.row_count))
        work.extend("Measuring", added, answer)
    if too_few:
        cause = f"with fewer than {dimensions} points in reach, itself included"
        remark(f"{named(job.data)}: no shape for {counted(too_few, 'row')} {cause}")


def _by_axis(normals: Array, points: Array, space: Space, faces_up: bool) -> Array:
    """Normals along x, y and z whatever the order of the columns, or east, north and up."""
    axes = space.axes
    if set(axes) != set(range(len(axes))):
        return normals
    order = [axes.index(axis) for axis in range(len(axes))]
    normals = normals[:, order]
    if space.is_converted and space.system and space.system.is_geographic:
        normals = _on_the_ground(normals, points[:, order])
    elif order == sorted(order):
        return normals
    if faces_up:  # as the library turns them: the last component that is not 0 is positive
        last = normals.shape[1] - 1 - (normals[:, ::-1] != 0).argmax(axis=1)
        normals *= np.sign(normals[np.arange(len(normals)), last])[:, None]
    return normals


def _on_the_ground(vectors: Array, points: Array) -> Array:
    """From the axes of the Earth, in which the points are, to east, north and up at each point."""
    up = points * [1, 1, 1 / _POLAR_SQUARED]
    up /= np.linalg.norm(up, axis=1, keepdims=True)
    longitude = np.arctan2(points[:, 1], points[:, 0])
    east = np.column_stack([-np.sin(longitude), np.cos(longitude), np.zeros(len(points))])
    return np.column_stack([(vectors * own).sum(axis=1) for own in (east, np.cross(up, east), up)])
