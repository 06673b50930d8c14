"""Points to store and points to ask, made up and real."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Source = Callable[[], tuple[Array, Array]]


def short(count: int) -> str:
    return (
        f"{count // 10**6}M"
        if count >= 10**6
        else f"{count // 1000}k"
        if count >= 1000
        else str(count)
    )


@functools.lru_cache(maxsize=1)
def synthetic(shape: str, n: int, d: int, m: int, dtype: str = "float64") -> tuple[Array, Array]:
    rng = np.random.default_rng([n, d, m])
    both = rng.random((n + m, d))
    if shape == "clustered":
        cluster = rng.integers(50, size=n + m)
        spread = 10 ** rng.uniform(-3, -1.5, (50, 1))
        both = rng.random((50, d))[cluster] + rng.normal(size=both.shape) * spread[cluster]
    elif shape == "gaussian":
        both = rng.normal(size=both.shape)
    elif shape == "ordered":
        both = np.vstack([_along_z_curve(both[:n]), _along_z_curve(both[n:])])
    elif shape in ("surface", "far"):
        both = rng.normal(size=both.shape)
        if shape == "far":  # a patch of the sphere, asked from its other side
            both[:, 0] = np.where(np.arange(n + m) < n, 10, -10)
        both /= np.linalg.norm(both, axis=1, keepdims=True)
    elif shape == "line":
        both = both[:, :1] * rng.random(d)
    elif shape == "grid":
        both = np.floor(both * n ** (1 / d))
    elif shape == "duplicates":
        both = both[rng.integers(max(n // 100, 1), size=n + m)]
    elif shape == "outlier":
        both[0] = 1e9
    elif shape != "uniform":
        raise ValueError(shape)
    return both[:n].astype(dtype), both[n:].astype(dtype)


def _along_z_curve(points: Array) -> Array:
    levels, d = 30 // points.shape[1], points.shape[1]
    cells = (points * 2**levels).astype(np.int64)
    code = sum((cells[:, a] >> bit & 1) << (bit * d + a) for bit in range(levels) for a in range(d))
    return points[np.argsort(code)]


def real_sets(folder: Path | None) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.npz"))} if folder else {}


@functools.lru_cache(maxsize=1)
def real(path: Path, most_queries: int = 200_000) -> tuple[Array, Array]:
    """Even rows are stored; the first odd rows are asked."""
    points = np.load(path)["points"].astype(np.float64)
    return points[::2].copy(), points[1::2][:most_queries].copy()
