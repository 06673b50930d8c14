"""`nearwood.join`, from two frames to one, beside GeoPandas and a script with SciPy."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import nearwood

from .. import data
from ..harness import Case, Options, Race

_ON = ["lat", "lon"]


def cases(options: Options) -> Iterator[Case]:
    sizes = [(150_000, 20_000)] + [(100, 100), (1_000_000, 1_000_000)] * (not options.quick)
    for size in sizes:
        name = " by ".join(map(data.short, size))
        for kind in ("pandas", "Polars", "Arrow", "GeoPandas"):
            if kind == "pandas" or size == sizes[0]:
                race = functools.partial(_nearest, *size, kind, options)
                yield Case("join", f"{name} places, {kind}", race)
    yield Case("join", "150k by 20k places, same of 50 chains", lambda: _same(options))
    yield Case("join by hand", "150k by 20k places", lambda: _by_hand(options))


@functools.lru_cache(maxsize=1)
def _places(*counts: int) -> list[Any]:
    """Frames of places that crowd round towns."""
    import pandas as pd

    rng = np.random.default_rng(0)
    towns = rng.uniform((-55, -175), (70, 175), (2000, 2))
    chains = np.array([f"chain {number}" for number in range(50)])

    def places(count: int) -> Any:
        lat, lon = (rng.choice(towns, count) + rng.normal(0, 0.5, (count, 2))).T
        return pd.DataFrame(
            {"id": np.arange(count), "chain": rng.choice(chains, count), "lat": lat, "lon": lon}
        )

    return list(map(places, counts))


def _shapes(frame: Any) -> Any:
    """With no coordinate system, since GeoPandas would only warn that it measures in degrees."""
    import geopandas

    return geopandas.GeoDataFrame(frame, geometry=geopandas.points_from_xy(frame.lon, frame.lat))


def _check(left: Any, right: Any, ours: Any, _: str, theirs: Any) -> None:
    """GeoPandas' match is the nearest on a flat map, so on the globe ours is at least as near."""
    theirs = theirs.drop_duplicates("id_left").sort_values("id_left")
    ends = left[_ON].to_numpy(), right[_ON].to_numpy()[theirs["id_right"]]
    assert (np.asarray(ours["distance"]) <= nearwood.metrics.Geographic()(*ends)).all()


def _nearest(asked: int, stored: int, kind: str, options: Options) -> Race:
    import polars as pl
    import pyarrow as pa

    frames = _places(asked, stored)
    left, right = map(_shapes, frames)
    convert = {"pandas": lambda own: own, "Polars": pl.DataFrame, "Arrow": pa.table}
    ours = [
        _shapes(own).set_crs(4326) if kind == "GeoPandas" else convert[kind](own) for own in frames
    ]
    on = "geometry" if kind == "GeoPandas" else _ON
    return Race(
        lambda: nearwood.join(*ours, on, workers=options.workers),
        {"sjoin_nearest": lambda: left.sjoin_nearest(right.copy(), distance_col="distance")},
        functools.partial(_check, *frames),
        rounds=2,
    )


def _same(options: Options) -> Race:
    import pandas as pd

    frames = _places(150_000, 20_000)
    left, right = map(_shapes, frames)

    def by_group() -> Any:
        groups = dict(list(right.groupby("chain")))
        return pd.concat(own.sjoin_nearest(groups[key]) for key, own in left.groupby("chain"))

    return Race(
        lambda: nearwood.join(*frames, _ON, same="chain", workers=options.workers),
        {"sjoin_nearest by group": by_group},
        functools.partial(_check, *frames),
        rounds=2,
    )


def _by_hand(options: Options) -> Race:
    from scipy.spatial import KDTree

    left, right = _places(150_000, 20_000)

    def vectors(frame: Any) -> Any:
        lat, lon = np.radians(frame[_ON].to_numpy().T)
        return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])

    def script() -> Any:
        chords, rows = KDTree(vectors(right)).query(vectors(left), workers=options.workers)
        joined = left.join(right.take(rows).reset_index(drop=True).add_prefix("match_"))
        return joined.assign(distance=2 * 6_371_008.8 * np.arcsin(chords / 2))

    return Race(
        lambda: nearwood.join(left, right, _ON, workers=options.workers),
        {"pandas + SciPy": script},
        lambda ours, _, theirs: np.testing.assert_array_equal(ours.match_id, theirs.match_id),
    )
