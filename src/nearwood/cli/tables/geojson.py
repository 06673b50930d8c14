"""GeoJSON, read as a stream: a row for each feature, with its properties and its point."""

import itertools
import json
import operator
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import ijson
import numpy as np
import pyarrow as pa
import shapely

from .. import geometry, systems
from .table import Table, UnreadableError

_BYTE_ORDER_MARK = "\ufeff".encode()
_FEATURES_A_BATCH = 2**14  # as Python's objects they are large
_MOST_PROPERTIES, _DEEPEST = 2**14, 200
_STEPS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


class GeoJson(Table):
    kind = "GeoJSON"
    prefers_geometry = True

    def _open(self) -> pa.Schema:
        self._check_depth()
        self._is_collection = self._first("type") == "FeatureCollection"
        kinds: dict[str, set[type]] = {}
        self.expected_rows = 0
        for properties, _ in self._features():
            self.expected_rows += 1
            for name, cell in properties.items():
                kinds.setdefault(name, set()).add(_kind(cell))
            if len(kinds) > _MOST_PROPERTIES:
                raise UnreadableError(f"has more than {_MOST_PROPERTIES:,} different properties")
        # Only the format's first edition could name a system.
        crs = (self._first("crs") or {}).get("properties", {}).get("name")
        facts: dict[str, Any] = {"encoding": "WKB", "geometry_types": []}
        if crs and self.dialect.crs is None and systems.parse(crs) != systems.WGS84:
            facts["crs"] = systems.as_json(crs)
        fields = [(name, _type(found - {type(None)})) for name, found in kinds.items()]
        name = "geometry" + "_" * ("geometry" in kinds)
        return pa.schema([*fields, geometry.described(pa.field(name, pa.binary()), facts)])

    def _check_depth(self) -> None:
        """ijson keeps the path to each level, which takes memory as the square of the depth."""
        events = map(operator.itemgetter(0), self._parsed(ijson.basic_parse))
        depths = itertools.accumulate(filter(None, map(_STEPS.get, events)))
        if any(depth > _DEEPEST for depth in depths):
            raise UnreadableError(f"is nested more than {_DEEPEST} levels deep")

    def _parsed(self, parse: Callable[..., Iterator[Any]], *prefix: str) -> Iterator[Any]:
        with self.path.open("rb") as file:
            file.seek(3 * (file.read(3) == _BYTE_ORDER_MARK))
            yield from parse(file, *prefix, multiple_values=True)

    def _first(self, prefix: str) -> Any:
        return next(self._parsed(ijson.items, prefix), None)

    def _features(self) -> Iterator[tuple[dict[str, Any], Any]]:
        """Each one's properties and geometry. Outside a collection they follow one another."""
        for item in self._parsed(ijson.items, "features.item" if self._is_collection else ""):
            if not isinstance(item, dict) or "type" not in item:
                raise UnreadableError("is not GeoJSON: it holds neither features nor points")
            if "coordinates" in item:
                yield {}, item
            else:
                properties = item.get("properties") or {}
                name = "feature_id" if "id" in properties else "id"
                own = {name: item["id"]} if "id" in item else {}
                yield own | properties, item.get("geometry")

    def _batches(self, positions: list[int], rows: int) -> Iterator[list[pa.Array]]:
        features = self._features()
        while batch := list(itertools.islice(features, min(rows, _FEATURES_A_BATCH))):
            properties, shapes = zip(*batch, strict=True)
            yield [
                _column([own.get(field.name) for own in properties], field.type)
                if geometry.facts(field) is None
                else _as_wkb(shapes)
                for field in map(self.schema.field, positions)
            ]

    def _problem(self, error: BaseException) -> str:
        cause = str(error).partition("\n")[0].partition("\\n")[0]
        return f"is cut short, or is not GeoJSON in UTF-8 ({cause:.200})"


def _kind(cell: Any) -> type:
    """An integer that a float would round counts as int64, and a still larger one as text."""
    if type(cell) is int and abs(cell) > 2**53:
        return np.int64 if abs(cell) < 2**63 else str
    return type(cell)


def _type(kinds: set[type]) -> pa.DataType:
    if kinds == {bool}:
        return pa.bool_()
    if kinds and kinds <= {int, np.int64}:
        return pa.int64()
    return pa.float64() if kinds and kinds <= {int, Decimal} else pa.string()


def _column(cells: list[Any], kind: pa.DataType) -> pa.Array:
    if kind == pa.float64():
        cells = [float(cell) if isinstance(cell, Decimal) else cell for cell in cells]
    elif kind == pa.string():
        cells = [
            cell
            if cell is None or isinstance(cell, str)
            else json.dumps(cell, ensure_ascii=False, default=float)
            for cell in cells
        ]
    return pa.array(cells, kind)


def _as_wkb(shapes: tuple[Any, ...]) -> pa.Array:
    """Points are made all at once, and any other shape by itself."""
    found = np.full(len(shapes), None)
    rows: dict[int, list[int]] = {2: [], 3: []}  # by the number of coordinates
    for row, shape in enumerate(shapes):
        if shape and shape["type"] != "Point":
            found[row] = shapely.from_geojson(json.dumps(shape, default=float))
        elif shape and (place := shape["coordinates"]):
            rows[2 if place[2:3] in ([], [None]) else 3].append(row)
    for width, own in rows.items():
        places = np.array([shapes[row]["coordinates"][:width] for row in own], float)
        found[own] = shapely.points(places.reshape(len(own), width))
    return pa.array(shapely.to_wkb(found, flavor="iso"), pa.binary())
