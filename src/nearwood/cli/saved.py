"""A saved tree in the place of a table."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

import nearwood

from .._base.errors import FormatError
from . import options, systems, tables
from .header import Header, key
from .options import Source
from .space import Space
from .systems import System
from .tables.table import numbered

_KEY = "command_line"


def write(tree: "nearwood.KDTree", space: Space, path: Path) -> None:
    tree.metadata[_KEY] = dataclasses.asdict(space)
    tree.save(path)


def read(path: Path, workers: int | None = None) -> tuple["nearwood.KDTree", Space]:
    """A tree that Python saved has no record of ours, and describes itself."""
    tables.check_file(path)
    try:
        tree = nearwood.load(path, workers=workers)
    except FormatError as error:
        raise ValueError(f"{error} ({tables.ENDINGS})") from None
    if _KEY in tree.metadata:
        facts = tree.metadata[_KEY]
        system = System(**facts["system"]) if facts.get("system") else None
        return tree, Space(**facts | {"system": system})
    names = list(map(str, tree.columns or numbered(tree.dimensions)))
    label = None if tree.values is None else "value"
    return tree, Space(names, tree.metric.name, isinstance((tree.columns or [0])[0], str), label)


def check_options(
    path: Path,
    tree: "nearwood.KDTree",
    space: Space,
    source: Source,
    label: str | None,
    split: str | None,
) -> None:
    """Options may repeat what the tree was built with, but cannot change it."""
    given = sorted(map(key, options.names(source.columns)))
    crs = source.dialect.crs
    agreements = {
        "--crs": crs is None or systems.from_option(crs, "--") == space.system,
        "--columns": given in ([], ["all"], sorted(map(key, space.columns))),
        "--metric": source.metric in (None, space.metric),
        "--scale": not source.scale or space.means is not None,
        "--label": label is None or key(label) == key(space.label or ""),
        "--split": split in (None, tree.split),
    }
    for option, agrees in agreements.items():
        if not agrees:
            raise ValueError(
                f"{path} was built otherwise ({space}; label {space.label or 'none'}; "
                f"{tree.split} splits); drop {option}, or build it again"
            )


def kept(
    path: Path, tree: "nearwood.KDTree", space: Space, keep: Sequence[str]
) -> tuple[list[pa.Array], list[pa.Field]]:
    """Of the table's columns, a tree has the label, and the coordinates unless it changed them."""
    coordinates = [] if space.means or space.is_converted else space.columns
    names = [*coordinates, *([space.label] if space.label else [])]
    advice = "; build it with that --label, or use the table"
    positions = Header(str(path), names, list).find_all(keep, range(len(names)), advice)
    if not positions:
        return [], []
    places = np.zeros(tree.next_index, np.int64)
    places[tree.indices] = np.arange(len(tree))
    stored = [
        tree.values[:] if tree.values is not None and at == len(names) - 1 else tree.points[:, at]
        for at in positions
    ]
    taken = [pa.array(column).take(places) for column in stored]
    return taken, [pa.field(names[at], own.type) for at, own in zip(positions, taken, strict=True)]
