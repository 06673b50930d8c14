"""What column names say about angles: which is a latitude, a longitude, an RA or a Dec."""

import enum
import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any


class Role(enum.Enum):
    LATITUDE = "latitude"
    LONGITUDE = "longitude"
    RIGHT_ASCENSION = "right ascension"
    DECLINATION = "declination"


# The roles that each metric's points have, in its order.
ORDER = {
    "geographic": (Role.LATITUDE, Role.LONGITUDE),
    "sky": (Role.RIGHT_ASCENSION, Role.DECLINATION),
}

# Words that name a role, alone or as part of a name such as pickup_lat or decimalLatitude.
_WORDS = {
    Role.LATITUDE: "lat lats latitude latitudes latitud latitudine breitengrad",
    Role.LONGITUDE: "lon lons lng lngs long longs longitude longitudes longitud longitudine "
    "längengrad laengengrad",
    Role.RIGHT_ASCENSION: "ra ras ascension rightascension",
    Role.DECLINATION: "dec decs decl declination",
}
# Whole names, without their separators. Galactic and ecliptic angles are places in the sky too.
_FRAME = "(?:[jb]?(?:2000|1950)|icrs|fk5|deg|rad|mean|stack)"
_NAMES = {
    Role.LATITUDE: ".*(?<!p)latitudes?",
    Role.LONGITUDE: ".*longitudes?",
    Role.RIGHT_ASCENSION: f"(?:ra|alpha(?:win)?){_FRAME}+|[ge]lon",
    Role.DECLINATION: f"(?:dec?|delta(?:win)?){_FRAME}+|[ge]lat",
}
# A name with one of these holds something about a coordinate, and not the coordinate.
_DERIVED = {"err", "error", "errors", "sigma", "std", "pm", "corr", "sin", "cos"}
# Too common to mean an angle, but they tell which is which once the metric is known.
_HINTS_ACROSS = {"x", "länge", "laenge", "east", "easting", "alpha", "l"}
_HINTS_UP = {"y", "breite", "north", "northing", "delta", "de", "b"}
_DIRECTIONS = {Role.LATITUDE: 1, Role.DECLINATION: 1, Role.LONGITUDE: -1, Role.RIGHT_ASCENSION: -1}


def roles(names: Sequence[Any]) -> list[Role | None]:
    """The role of each of a table's columns."""
    found = [_role(str(name)) for name in names]
    # "lat" inside a word may be anything, unless another name differs just there: reclat, reclong.
    unknown = {str(name).lower(): at for at, name in enumerate(names) if found[at] is None}
    for name, at in unknown.items():
        if "lat" in name and _DERIVED.isdisjoint(_words(str(names[at]))):
            for word in ("lon", "lng", "long"):
                if (twin := unknown.get(name.replace("lat", word))) is not None:
                    found[at], found[twin] = Role.LATITUDE, Role.LONGITUDE
    return found


def plain_role(name: str) -> Role | None:
    """The role of a name that says nothing else: lat or RAJ2000, but not pickup_lat."""
    role, letters = _role(name), "".join(_words(name))
    if role in ORDER["sky"] and re.fullmatch(_NAMES[role], letters):
        return None if letters.endswith(("lon", "lat", "rad")) else role
    return role if role and letters in _WORDS[role].split() else None


@functools.lru_cache(maxsize=64)
def metric_for(names: tuple[Any, ...]) -> str | None:
    """The metric whose two angles are both among the columns, if there is one."""
    found = set(roles(names))
    return next((metric for metric, order in ORDER.items() if found.issuperset(order)), None)


@functools.lru_cache(maxsize=64)
def contradict(names: tuple[Any, ...], metric: str) -> bool:
    """Whether two columns' names say that they are not in the order that `metric` takes."""
    wanted = [_DIRECTIONS[role] for role in ORDER[metric]]
    said = [_DIRECTIONS[role] if role else 0 for role in roles(names)]
    if not any(said):
        said = [_hint(str(name)) for name in names]
        if said[0] == said[1]:
            return False
    return said[0] == -wanted[0] or said[1] == -wanted[1]


@functools.lru_cache(maxsize=4096)
def _role(name: str) -> Role | None:
    words = _words(name)
    if not _DERIVED.isdisjoint(words):
        return None
    found = {
        role
        for role in Role
        if not set(words).isdisjoint(_WORDS[role].split())
        or re.fullmatch(_NAMES[role], "".join(words))
    }
    # In lat_dec, "dec" stands for decimal.
    found = found.intersection(ORDER["geographic"]) or found
    return found.pop() if len(found) == 1 else None


def _hint(name: str) -> int:
    """1 for a name that suggests the axis from pole to pole, -1 for the other, or else 0."""
    words = _words(name)
    telling = {word for word in words if len(words) == 1 or word not in ("l", "b", "de")}
    return bool(telling & _HINTS_UP) - bool(telling & _HINTS_ACROSS)


def _words(name: str) -> list[str]:
    """A name's words and numbers, in lower case: GPSLat_1 has gps, lat and 1."""
    composed = unicodedata.normalize("NFC", name)
    spaced = re.sub("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", composed)
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())
