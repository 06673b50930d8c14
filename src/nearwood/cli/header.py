"""A file's column names: finding one as people type it, and which axis it stands for."""

import functools
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from .._base import axes
from .messages import listed

AXIS_OF_ROLE: dict[axes.Role | None, int] = {axes.Role.LONGITUDE: 0, axes.Role.LATITUDE: 1}
_LIKE_DATA = re.compile(r"[-+]?[\d.,]*\d\.?(e[-+]?\d+)?|na|nan|n/a|null")


@dataclass(frozen=True)
class Header:
    """Columns are known by position, since names may repeat."""

    file: str
    names: Sequence[str]
    numeric: Callable[[], list[int]]  # finds the columns of numbers
    is_named: bool = True  # or else the names are made up
    is_assumed: bool = False  # the first row was taken for names, and may be data
    is_array: bool = False  # all columns are coordinates by default
    flag: str = "--"  # how the options that read this file begin
    groups: Mapping[int, list[int]] = field(default_factory=dict)  # each packed column's parts
    geometry: Sequence[int] = ()  # the parts of the file's points
    prefers_geometry: bool = False  # to columns that are named as coordinates
    has_system: bool = False  # of coordinates, for x, y and z

    def find(self, name: str, advice: str = "") -> int:
        found = self.search(name)
        if found is None:
            problem = f'has no column "{name}", only {listed(self.names)}'
            raise ValueError(f"{self.file} {problem}{self.doubt() or advice}")
        return found

    def find_all(self, names: Sequence[str], own: Sequence[int], advice: str = "") -> list[int]:
        """The columns that an option names. "all" stands for the file's `own`."""
        if len(names) == 1 and self.is_all(names[0]):
            return list(own)
        return [self.find(name, advice) for name in names]

    def is_all(self, name: str) -> bool:
        return key(name) == "all" and self.search("all") is None

    def search(self, name: str) -> int | None:
        """The column with this name, or else with one that differs only in case and spaces."""
        exact = [at for at in self._by_key.get(key(name), []) if self.names[at] == name]
        return self._only(exact) if exact else self.among({key(name)})

    def among(self, keys: Set[str]) -> int | None:
        return self._only(sorted(at for own in keys for at in self._by_key.get(own, [])))

    def angle(self, role: axes.Role) -> int | None:
        """The column that is plainly named as this angle: lat or Latitude, but not pickup_lat."""
        return self._only(
            [at for at, name in enumerate(self.names) if axes.plain_role(name) is role]
        )

    def expanded(self, positions: Sequence[int]) -> list[int]:
        """Each packed column as its parts. Degrees go without their height."""
        parts = [self.groups.get(at, [at]) for at in positions]
        return [at for own in parts for at in (own[:2] if is_angle(self.names[own[0]]) else own)]

    @functools.cached_property
    def _by_key(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, name in enumerate(self.names):
            positions.setdefault(key(name), []).append(at)
        return positions

    def _only(self, found: list[int]) -> int | None:
        if len(found) > 1:
            rivals = listed(self.names[at] for at in found)
            raise ValueError(
                f"{self.file} has columns that could be mistaken for each other ({rivals}); "
                "name one exactly, or rename it"
            )
        return found[0] if found else None

    def doubt(self) -> str:
        """Advice for when the first row may not be the header."""
        if not self.is_assumed:
            return ""
        if any(map(is_like_data, self.names)):
            return f"; if its first row is data, pass {self.flag}no-header"
        if len(self.names) == 1:
            return f'; close any " that is left open, {remedy(self.flag)}'
        if not all(self.names[1:]):
            return f"; pass {self.flag}no-header if it has no names, {remedy(self.flag)}"
        return ""


def remedy(flag: str) -> str:
    """For a text file whose first line does not look like the others."""
    return f"pass over a title with {flag}skip LINES, or name the {flag}delimiter"


def axis_of(name: str) -> int | None:
    """0 for a column named as x or a longitude, 1 for y or a latitude, 2 for z. geometry.x is x."""
    last = name.rpartition(".")[2]
    if key(last) in ("x", "y", "z"):
        return "xyz".index(key(last))
    return AXIS_OF_ROLE.get(axes.plain_role(last))


def is_angle(name: str) -> bool:
    return axes.plain_role(name.rpartition(".")[2]) in AXIS_OF_ROLE


def key(name: str) -> str:
    """A name to compare, whatever its case, spaces, underscores and form of accents."""
    return " ".join(unicodedata.normalize("NFC", name).replace("_", " ").split()).casefold()


def is_like_data(name: str) -> bool:
    return _LIKE_DATA.fullmatch(key(name)) is not None
