"""Clusters and samples, with the build counted, each against the package that specialises in it.

The unit of every radius is the median distance to the 19th neighbour.
"""

import functools
import os
from collections.abc import Callable, Iterator

import numpy as np

import nearwood

from .. import data
from ..data import Array
from ..harness import Case, Options, Race

Cloud = Callable[[], Array]

_MIN_POINTS, _SAMPLE = 10, 10_000


def cases(options: Options) -> Iterator[Case]:
    count = 100_000 if options.quick else 400_000
    clouds: dict[str, Cloud] = {
        f"{shape} {d}-D, {data.short(count)}": functools.partial(_made_up, shape, count, d)
        for shape, d in [("uniform", 2), ("uniform", 3), ("clustered", 3), ("surface", 3)]
    }
    clouds["surface 3-D, 20k"] = functools.partial(_made_up, "surface", 20_000, 3)
    for name, path in data.real_sets(options.data).items():
        if name.startswith("lidar"):
            clouds[name] = lambda path=path: np.load(path)["points"]
    jobs = {
        "clusters(r, 10)": functools.partial(_clusters, 1),
        "clusters(3r, 10)": functools.partial(_clusters, 3),
        "thin(r)": _thin,
        "farthest(10,000)": _farthest,
    }
    for group, job in jobs.items():
        for name, cloud in clouds.items():
            yield Case(group, name, functools.partial(job, cloud, options.workers))


def _made_up(shape: str, count: int, d: int) -> Array:
    return data.synthetic(shape, count, d, 0)[0]


def _radius(points: Array) -> float:
    return float(np.median(nearwood.KDTree(points).query(points[::100], 20).distances[:, -1]))


def _clusters(factor: int, cloud: Cloud, workers: int) -> Race:
    os.environ["PARLAY_NUM_THREADS"] = str(workers)
    from dbscan import DBSCAN

    points = cloud()
    r = factor * _radius(points) * (1 + 1e-9)  # off the grid of a scan, where rounding would decide

    def check(ours: Array, _: str, theirs: tuple[Array, Array]) -> None:
        """The peer takes a few cores and border points for noise, where SciPy's counts do not."""
        labels, is_core = theirs
        assert np.mean((ours < 0) != (labels < 0)) < 1e-3
        pairs = np.unique(np.column_stack([ours, labels])[is_core], axis=0)
        np.testing.assert_allclose([ours.max() + 1, labels.max() + 1], len(pairs), rtol=0.02)

    return Race(
        lambda: nearwood.KDTree(points, workers=workers).clusters(r, _MIN_POINTS),
        {"dbscan": lambda: DBSCAN(points, r, _MIN_POINTS)},
        check,
    )


def _thin(cloud: Cloud, workers: int) -> Race:
    from point_cloud_utils import downsample_point_cloud_poisson_disk as poisson_disk

    points = cloud()
    r, points = _radius(points), points - points.min(axis=0)
    in_space = np.pad(points, [(0, 0), (0, 3 - points.shape[1])])

    def check(ours: Array, _: str, theirs: Array) -> None:
        """The peer goes in another order, so it keeps other points, but about as many."""
        assert not nearwood.KDTree(points[ours]).count_pairs(r)
        assert 0.7 < len(ours) / len(theirs) < 1.4

    return Race(
        lambda: nearwood.KDTree(points, workers=workers).thin(r),
        {"point-cloud-utils": lambda: poisson_disk(in_space, r, target_num_samples=-1)},
        check,
        rounds=1,
    )


def _farthest(cloud: Cloud, workers: int) -> Race:
    from fpsample import bucket_fps_kdline_sampling

    points = cloud()
    points = points - points.min(axis=0)  # the peer works in float32

    def widest_gap(picks: Array) -> float:
        return nearwood.KDTree(points[picks]).nearest(points).distances.max()

    def check(ours: Array, _: str, theirs: Array) -> None:
        np.testing.assert_allclose(widest_gap(ours), widest_gap(theirs), rtol=0.03)

    return Race(
        lambda: nearwood.KDTree(points, workers=workers).farthest(_SAMPLE),
        {"fpsample": lambda: bucket_fps_kdline_sampling(points, _SAMPLE, h=9, start_idx=0)},
        check,
    )
