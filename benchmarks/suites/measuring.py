"""Normals and densities, with the build counted, each against the package that specialises in it.

The radius r is the median distance to the 19th neighbour.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.neighbors import BallTree
from sklearn.neighbors import KDTree as LearnTree

import nearwood
from nearwood.metrics import EARTH_RADIUS

from .. import data
from ..data import Array, Source
from ..harness import Case, Options, Race

_K, _RTOL = 20, 1e-6
_KERNELS = ("gaussian", "exponential", "tophat", "epanechnikov", "linear", "cosine")


def cases(options: Options) -> Iterator[Case]:
    real, count = data.real_sets(options.data), 100_000 if options.quick else 400_000
    clouds: dict[str, Source] = {
        f"{shape}, {data.short(count)}": partial(data.synthetic, shape, count, 3, 0)
        for shape in ("surface", "uniform", "clustered")
    }
    clouds |= {name: partial(_whole, real[name]) for name in real if name.startswith("lidar")}
    for group, job in [("local_shape(20)", _of_nearest), ("local_shape(r=r)", _within)]:
        for name, cloud in clouds.items():
            yield Case(group, name, partial(job, cloud, options.workers))

    sums: dict[str, tuple[Source, float, str]] = {}
    for d in (2,) if options.quick else (1, 2, 3, 5, 8):
        source, scott = (
            partial(data.synthetic, "gaussian", 30_000, d, 1000),
            30_000 ** (-1 / (d + 4)),
        )
        for name, bandwidth in [("narrow", scott / 4), ("Scott's", scott), ("wide", 2)]:
            sums[f"normal {d}-D 30k, {name}"] = source, bandwidth, "euclidean"
    if "lidar_ign" in real:
        sums["lidar_ign, 1 m"] = partial(data.real, real["lidar_ign"], 2000), 1, "euclidean"
    if "geo_cities" in real:
        sums["geo_cities, 100 km"] = partial(data.real, real["geo_cities"], 2000), 1e5, "geographic"
    for kernel in _KERNELS:
        for name, job in sums.items():
            yield Case(f"density, {kernel}", name, partial(_density, *job, kernel, options.workers))


def _whole(path: Path) -> tuple[Array, Array]:
    points = np.load(path)["points"]
    return points, points[:0]


def _same_normals(ours: nearwood.LocalShape, name: str, theirs: Array) -> None:
    """Ties on a scan's grid, and a peer's rounding, change a few."""
    is_settled = ours.planarity > 0.05
    cosines = abs((ours.normals * theirs[:, :3]).sum(axis=1))[is_settled]
    assert np.mean(cosines > 0.999) > 0.98, name


def _of_nearest(cloud: Source, workers: int) -> Race:
    import small_gicp

    points = cloud()[0]
    points = points - points.min(axis=0)  # or the peer's covariances would lose their digits

    def theirs() -> Array:
        held = small_gicp.PointCloud(points)
        small_gicp.estimate_normals(held, num_neighbors=_K, num_threads=workers)
        return held.normals()

    return Race(
        lambda: nearwood.KDTree(points, workers=workers).local_shape(_K),
        {"small_gicp": theirs},
        _same_normals,
        rounds=1,
    )


def _within(cloud: Source, workers: int) -> Race:
    from jakteristics import compute_features

    points = cloud()[0]
    r = np.median(nearwood.KDTree(points).query(points[::100], _K).distances[:, -1]) * (1 + 1e-9)
    points, r = points * (10 / r), 10.0  # the peer gives NaN or another axis for small variances
    options = {"num_threads": workers, "feature_names": ["nx", "ny", "nz"]}
    return Race(
        lambda: nearwood.KDTree(points, workers=workers).local_shape(r=r),
        {"jakteristics": partial(compute_features, points, r, **options)},
        _same_normals,
        rounds=1,
    )


def _density(source: Source, bandwidth: float, metric: str, kernel: str, workers: int) -> Race:
    """The peer is the tree that scikit-learn's `KernelDensity` builds and asks."""
    points, x = source()
    options = {"kernel": kernel, "rtol": _RTOL}

    def ours() -> Array:
        return nearwood.KDTree(points, metric=metric, workers=workers).density(
            x, bandwidth, **options
        )

    def theirs() -> Array:
        if metric == "euclidean":
            return LearnTree(points).kernel_density(x, bandwidth, **options)
        ball = BallTree(np.radians(points), metric="haversine")
        return ball.kernel_density(np.radians(x), bandwidth / EARTH_RADIUS, **options)

    def check(found: Array, name: str, expected: Array) -> None:
        """Up to a factor, since it takes the globe for a plane. Its small sums drown in rounding,
        and in some dimensions its cosine kernel gives NaN."""
        is_large = (found > 1e-3 * found.max()) & ~np.isnan(expected)
        ratios = expected[is_large] / found[is_large]
        np.testing.assert_allclose(ratios, ratios[:1].repeat(len(ratios)), 1e-4, err_msg=name)

    return Race(ours, {"scikit-learn": theirs}, check, rounds=1)
