"""`nearwood explain`."""

from pathlib import Path

from .. import _internal
from . import data, output, tables
from .options import Source
from .space import Space


def run(
    path: Path,
    point: str,
    k: int,
    split: str | None,
    label: str | None,
    picture: Path | None,
    label_all: bool,
    source: Source,
) -> None:
    output.check(picture, (".png", ".svg", ".pdf", ".gif"), path)
    if picture:
        from . import pictures
    elif label_all:
        raise ValueError("--label-all labels the points in a picture; add -o search.png")
    split_of_table = (split or "cycle") if tables.is_table(path) else None
    tree, space, *_ = data.load(path, source, data.Wanted(label), split_of_table)
    x = space.point(point, "--point")
    if tree.metric.embeds:
        raise ValueError(
            "explain shows flat planes, which would mislead for a geographic, sky, cosine, "
            "periodic or weighted metric; pass --metric euclidean"
        )
    tree = _internal.reshaped(tree, split or tree.split, _axis_names(space))
    explanation = tree.explain(x, k)
    if picture:
        pictures.search(tree, x, k, label_all, picture)
    # The library's hints name its own argument, where a command has an option.
    print(f"{tree.root}\n\n{explanation}".replace('split="cycle"', "--split cycle"))


def _axis_names(space: Space) -> tuple[str, ...] | None:
    if space.means:
        return tuple(f"standardised {name}" for name in space.columns)
    return tuple(space.columns) if space.is_named else None
