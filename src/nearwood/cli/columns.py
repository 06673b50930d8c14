"""Which columns are the coordinates, and which metric goes with them. Only names decide."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._base import axes
from ..joining.names import is_backwards, metric_of
from . import options
from .header import AXIS_OF_ROLE, Header, axis_of, is_angle, is_like_data
from .messages import counted, listed, pastable

_PASTABLE = 100
_ROW_NUMBER = re.compile(r"|Unnamed: 0|__index_level_0__")  # as R and pandas write it


@dataclass(frozen=True)
class Choice:
    positions: list[int]
    metric: str


def choose(
    header: Header, columns: str | None, metric: str | None, label: int | None = None
) -> Choice:
    """The coordinates that --columns and --metric ask for; angles in their metric's order."""
    if columns is None and not header.is_array:
        positions = _conventional(header, metric, label)
    elif columns is None or header.is_all(columns):
        positions = _all_numeric(header, label)
    else:
        positions = header.expanded([header.find(name) for name in options.names(columns)])
    _check(header, positions)
    if label in positions:
        raise ValueError(f'"{header.names[label]}" cannot be both the label and a coordinate')
    chosen = tuple(header.names[at] for at in positions)
    metric = metric or metric_of(chosen) or "euclidean"
    if metric in axes.ORDER:
        if len(chosen) != 2:
            first, second = (role.value for role in axes.ORDER[metric])
            raise ValueError(
                f"--metric {metric} takes a {first} and a {second}, not {listed(chosen)}; "
                "name the two with --columns"
            )
        if is_backwards(chosen, metric):
            positions.reverse()
    return Choice(positions, metric)


def match(
    header: Header,
    names: Sequence[str],
    is_named: bool,
    metric: str,
    columns: str | None = None,
    is_placed: bool = False,
) -> list[int]:
    """The queries' columns for the data's coordinates `names`. `columns` is --query-columns.

    They are matched by name, unless one side has no names. `is_placed` says that the data has a
    coordinate system. Its x may then be matched by a longitude, which is converted later.
    """
    if columns is not None:
        positions = choose(header, columns, metric).positions
    elif is_named and not (header.is_array and header.search(names[0]) is None):
        positions = [_counterpart(header, name, is_placed) for name in names]
    elif header.is_named:
        positions = choose(header, None, metric).positions
    else:
        positions = list(range(len(header.names)))
    if len(positions) != len(names):
        raise ValueError(
            f"{header.file} gives {counted(len(positions), 'coordinate')} for the data's "
            f"{len(names)} ({listed(names)}); choose them with --query-columns"
        )
    _check(header, positions)
    return positions


def _counterpart(header: Header, name: str, is_placed: bool) -> int:
    axis, last = axis_of(name), name.rpartition(".")[2]
    in_geometry = None if axis is None else dict(enumerate(header.geometry)).get(axis)
    if in_geometry is not None and (header.prefers_geometry or last != name):
        is_comparable = is_placed or not is_angle(header.names[in_geometry])
        if is_comparable:
            return in_geometry
    if (found := header.search(name)) is not None:
        return found
    role = axes.plain_role(last)
    if is_placed and role is None and axis is not None:
        role = {own: role for role, own in AXIS_OF_ROLE.items()}.get(axis)
    found = header.search(last) if axis is not None else None
    if found is None and role:
        found = header.angle(role)
    if found is None:
        found = in_geometry
    if found is None and header.has_system and is_placed and axis is not None:
        found = header.among({"xyz"[axis]})
    if found is not None:
        return found
    return header.find(name, "; choose coordinates with --columns, or its own with --query-columns")


def _conventional(header: Header, metric: str | None, label: int | None) -> list[int]:
    if header.geometry and header.prefers_geometry:
        return _of_geometry(header)
    # The names that go with the metric come first. Looking for a name may fail, so do it lazily.
    for kind in dict.fromkeys([metric if metric in axes.ORDER else "plane", "plane", *axes.ORDER]):
        if kind == "plane":
            found = [header.among({name}) for name in ("xy" if metric in axes.ORDER else "xyz")]
        else:
            found = [header.angle(role) for role in axes.ORDER[kind]]
        if None not in found[:2]:
            return [at for at in found if at is not None and at != label]
    if header.geometry:
        return _of_geometry(header)
    numeric = [header.names[at] for at in _numeric_columns(header, label)]
    advice = f"choose from its numeric ones: {header.flag}columns {pastable(numeric)}"
    if len(numeric) > _PASTABLE:
        advice = (
            f"take its {len(numeric):,} numeric ones with {header.flag}columns all, or name some"
        )
    raise ValueError(
        f"{header.file} has no columns called x and y, or latitude and longitude, or RA and Dec"
        f"{header.doubt()}; {advice}"
    )


def _of_geometry(header: Header) -> list[int]:
    return list(header.geometry[: 2 if is_angle(header.names[header.geometry[0]]) else 3])


def _all_numeric(header: Header, label: int | None) -> list[int]:
    """Lists count only where there is nothing else, such as beside a name."""
    return header.expanded(_numeric_columns(header, label, with_packed=False))


def _numeric_columns(header: Header, label: int | None, with_packed: bool = True) -> list[int]:
    positions = [
        at for at in header.numeric() if at != label and not _ROW_NUMBER.fullmatch(header.names[at])
    ]
    if with_packed or not positions:
        positions = sorted({*positions, *header.groups} - {label})
    if not positions:
        raise ValueError(
            f"{header.file} has no column of numbers among {listed(header.names)}{header.doubt()}"
        )
    return positions


def _check(header: Header, positions: list[int]) -> None:
    chosen = [header.names[at] for at in positions]
    if not positions or len(set(positions)) < len(positions):
        raise ValueError(f"{header.flag}columns must name each coordinate once: {listed(chosen)}")
    if header.is_assumed and any(map(is_like_data, chosen)):
        raise ValueError(
            f"{header.file} begins with numbers ({listed(chosen)}); pass {header.flag}no-header "
            f"if that row is data, or {header.flag}header if it holds names"
        )


def spatial(header: Header, coordinates: Sequence[int]) -> list[int] | None:
    """The columns for x, y and any z: among the coordinates, or else the file's usual ones."""
    chosen = axes.roles([header.names[at] for at in coordinates])
    by_role = {AXIS_OF_ROLE.get(role): at for role, at in zip(chosen, coordinates, strict=True)}
    by_name = {axis_of(header.names[at]): at for at in coordinates}
    usual = {axis: header.among({name}) for axis, name in enumerate("xyz")}
    for found in (by_name, by_role, usual, dict(enumerate(header.geometry))):
        if (x := found.get(0)) is not None and (y := found.get(1)) is not None:
            above = header.geometry[2:] if x in header.geometry else [found.get(2, usual[2])]
            return [x, y, *(at for at in above if at is not None)]
    return None
