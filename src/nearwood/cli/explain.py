"""`nearwood explain`."""

import math
from pathlib import Path

import numpy as np

from . import data, output, tables
from .messages import listed
from .options import Source


def run(
    path: Path,
    point: str,
    k: int,
    split: str | None,
    label: str | None,
    picture: Path | None,
    source: Source,
) -> None:
    output.check(picture, (".png", ".svg", ".pdf", ".gif"), path)
    if picture:
        from . import pictures
    coordinates = _parse(point)
    split = split or ("cycle" if tables.is_table(path) else None)
    tree, space, *_ = data.load(path, source, label=label, split=split)
    if len(coordinates) != tree.dimensions:
        raise ValueError(f"--point must have a number for each of {listed(space.columns)}")
    if tree.metric.embeds:
        raise ValueError(
            "explain shows flat planes, which would mislead for a geographic, cosine, periodic "
            "or weighted metric; pass --metric euclidean"
        )
    x = space.scaled(np.array([coordinates]))[0]
    explanation = tree.explain(x, k)
    if picture:
        pictures.search(tree, x, k, space, picture)
    print(tree.root, explanation, sep="\n\n")


def _parse(point: str) -> list[float]:
    try:
        coordinates = [float(cell) for cell in point.split(",")]
    except ValueError:
        coordinates = [math.nan]
    if not all(map(math.isfinite, coordinates)):
        raise ValueError(f"--point must be numbers such as 8.5,1, not {point!r}")
    return coordinates
