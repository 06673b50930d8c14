"""`nearwood build` and `nearwood info`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from .._base.types import Array
from . import data, output, saved, tables
from .messages import counted, listed, printable, remark
from .options import Source


def run(path: Path, target: Path, source: Source, label: str | None, split: str | None) -> None:
    output.check(target, (), path)
    if tables.is_table(target):
        raise ValueError(f"{target} would pass for a table; call the tree {target.stem}.tree")
    tree, space, *_ = data.load(path, source, data.Wanted(label), split)
    saved.write(tree, space, target)
    remark(f"{target}: saved {counted(len(tree), 'point')}")


def describe(path: Path) -> None:
    if tables.is_table(path):
        raise ValueError(f"{path} is a table; info describes a tree that nearwood build saved")
    tree, space = saved.read(path)
    facts = {
        "points": f"{len(tree):,}",
        "left out": tree.next_index > len(tree) and counted(tree.next_index - len(tree), "row"),
        "dimensions": str(tree.dimensions),
        "columns": listed(space.columns),
        "metric": space.metric,
        "system": space.system and space.system.name,
        "period": _numbers(tree.period),
        "means": _numbers(space.means),
        "deviations": _numbers(space.deviations),
        "label": space.label,
        "classes": tree.values is not None and _classes(tree.values[:]),
        "split": f"{tree.split}, up to {counted(tree.leaf_size, 'point')} in a leaf",
        "leaves": f"{tree.leaves:,}",
        "depth": str(tree.depth),
        "file size": counted(path.stat().st_size, "byte"),
    }
    for name, fact in facts.items():
        if fact:
            print(f"{name:<12}{printable(fact)}")


def _numbers(numbers: Sequence[float] | None) -> str:
    return listed(f"{number:.6g}" for number in numbers) if numbers else ""


def _classes(values: Array) -> str:
    if values.ndim > 1:
        return ""
    commonest = Counter(values.tolist()).most_common()
    return listed(f"{name!s:.40} ({count:,})" for name, count in commonest)
