"""Opening the pickles of release 0.1.0, which name internal classes that have since moved.

`Finder` makes up the modules that they name. Those hold stand-ins, which take the old fields and
turn into today's objects. `import nearwood` runs this file, so all else is imported on use.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Record(tuple[Any, ...]):
    """An old named tuple, as its bare fields."""

    def __new__(cls, *fields: Any) -> Any:
        return super().__new__(cls, fields)


class _Plan(_Record):
    def __new__(cls, *fields: Any) -> Any:
        from ._index.static import Plan

        dimensions, columns, metric, split, leaf_size = fields
        return Plan(dimensions, columns, metric, split, leaf_size)


class _Segment(_Record):
    def __new__(cls, *fields: Any) -> Any:
        import numpy as np

        from ._index.segment import Segment
        from ._storage.schema import for_kernels

        static, (*_, indices, removed), values, _ = fields
        whole = Segment.of(
            static, for_kernels(indices), None if values is None else np.asarray(values)
        )
        marks = np.unpackbits(removed.astype("<u4").view(np.uint8), bitorder="little")
        return whole.without(static.ids[np.flatnonzero(marks)]) if marks.any() else whole


def _converted(item: Any) -> Any:
    """Pickle's protocols 0 and 1 make a tuple without calling its `__new__`."""
    return type(item)(*item) if isinstance(item, _Record) else item


# Pickle has made each of these objects, and may have handed it out, before its state arrives.
# So it changes its class in place.


class _StaticTree:
    def __setstate__(self: Any, old: dict[str, Any]) -> None:
        from ._storage.schema import static_from

        coords, ids = old["points"]
        arrays = {name: old[name] for name in ("nodes", "boxes", "axes", "originals")}
        built = static_from({**arrays, "coords": coords, "ids": ids}, old["count"], 1)
        self.__class__, self.__dict__ = type(built), vars(built)


class _Snapshot:
    def __setstate__(self: Any, old: dict[str, Any]) -> None:
        from ._index.snapshot import Snapshot

        plan, segments = _converted(old["plan"]), tuple(map(_converted, old["segments"]))
        compact = tuple(
            part._replace(tree=part.tree._replace(points=part.static.compact(plan.metric).points))
            for part in segments
        )
        self.__class__ = Snapshot
        self.__init__(plan, compact, old["next_index"], old["no_values"])


class _Lookup:
    def __setstate__(self: Any, old: dict[str, Any]) -> None:
        from ._index.lookup import Lookup

        self.__class__ = Lookup
        self.__init__(old["_snapshot"], old["_look_up"])


class _Engine:
    def __setstate__(self: Any, old: dict[str, Any]) -> None:
        from .tree import KDTree

        self.__class__ = KDTree
        self.__setstate__(old)


def engine_of_drop_in(old: dict[str, Any]) -> Any:
    """Take its tree out of the state of a `nearwood.spatial` tree, and drop what it had cached."""
    for cached in ("_norms", "_shown", "_root", "tree", "indices"):
        old.pop(cached, None)
    return old.pop("_engine")


_MODULES: dict[str, dict[str, type]] = {
    "nearwood.kernels": {},
    # A metric's `compiled` field, which the metric makes again.
    "nearwood.kernels.distances": dict.fromkeys(
        ("Metric", "Euclidean", "Chebyshev", "Minkowski", "Cosine", "Arc"), _Record
    ),
    "nearwood.kernels.layout": dict.fromkeys(("Points", "BorrowedPoints", "Tree"), _Record),
    "nearwood.lookup": {"Lookup": _Lookup},
    "nearwood.segment": {"Segment": _Segment},
    "nearwood.snapshot": {"Snapshot": _Snapshot},
    "nearwood.spatial.engine": {"Engine": _Engine},
    "nearwood.static": {"Plan": _Plan, "StaticTree": _StaticTree},
}


class Finder:
    """Finds and loads the old modules. Python asks it only for names that no file has."""

    def find_spec(self: Any, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MODULES else None

    def create_module(self, spec: ModuleSpec) -> None:
        """`None` asks for an ordinary module."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_MODULES[module.__name__])


def install() -> None:
    sys.meta_path.append(Finder())
