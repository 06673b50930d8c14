"""What all pictures share: figures, colours, legends and literal text."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba, to_rgba_array
from matplotlib.lines import Line2D

from .._base.types import Array
from .._learn import voting
from ..metrics import Spherical
from ..nodes import Node, axis_name, format_value
from ..tree import KDTree

INK, MUTED, PLAIN = "#22303c", "#8794a1", "#2a6f97"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$a$" is not a formula
LABEL_WIDTH, TITLE_WIDTH = 24, 68  # characters

CLASS_COLORS = to_rgba_array(
    [
        *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
        *("#6a51a3", "#8c6d31", "#b5bd00", "#b2182b", "#5ad1c0", "#555555"),
    ]
)


def axes_for(ax: Axes | None, size: tuple[float, float] = (7.2, 5.4)) -> Axes:
    return plt.subplots(figsize=size, layout="compressed")[1] if ax is None else ax


def root_of(tree: KDTree) -> Node | None:
    if not isinstance(tree, KDTree):
        raise TypeError(f"tree must be a nearwood.KDTree, not {type(tree).__name__}")
    return tree.root


def digits_for(points: Array) -> int:
    """How many significant digits tell these points apart, even far from the origin."""
    size, span = np.abs(points).max(axis=0, initial=0), np.ptp(points, axis=0)
    ratio = np.divide(size, span, out=np.ones(len(span)), where=span > 0).max()
    whole_digits = min(len(str(int(size.max()))), 7)
    return max(3 + int(math.log10(max(ratio, 1))), whole_digits)


def points(count: int) -> str:
    return f"{count:,} point{'s' * (count != 1)}"


def headline(tree: KDTree) -> str:
    return f"{points(len(tree))}, {tree.split} splits"


def hints(tree: KDTree) -> list[str]:
    """A note for whoever wonders why a small default tree has no cuts."""
    is_one_leaf = tree.split == "midpoint" and 1 < len(tree) <= tree.leaf_size
    return ['all in one leaf; split="cycle" gives each point a node'] if is_one_leaf else []


def axis_title(tree: KDTree, axis: int) -> str:
    """An axis's number, with its letter if it has one."""
    number, name = f"axis {axis}", axis_name(axis, tree.dimensions, None)
    is_map = isinstance(tree.metric, Spherical)
    return number if name == number or tree.columns or is_map else f"{number} ({name})"


def check_labels(labels: bool | None) -> None:
    if labels is not None and not isinstance(labels, bool | np.bool_):
        raise TypeError(f"labels must be True, False or None, not {labels!r:.60}")


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, loc="left", fontsize=10, color=INK, **LITERAL)


def dots(ax: Axes, places: Array, **looks: Any) -> None:
    ax.scatter(places[..., 0], places[..., 1], **looks)


def marker(color: Any, shape: str = "o", size: float = 6) -> Line2D:
    return Line2D([], [], linestyle="none", marker=shape, markersize=size, color=color)


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    # The words go in afterwards, since Matplotlib may drop a label that starts with "_".
    handles, blanks = [handle for handle, _ in entries], [" "] * len(entries)
    box = ax.legend(handles, blanks, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text, (_, words) in zip(box.get_texts(), entries, strict=True):
        text.set(text=words, fontsize=9, **LITERAL)


class Palette:
    """Colours for a tree's values: one for each class, or a scale for many different numbers."""

    def __init__(self, tree: KDTree) -> None:
        self._values = tree.values
        self._codes: dict[Any, int] = {}
        self._scale: ScalarMappable | None = None
        values = np.empty(0) if tree.values is None else np.asarray(tree.values)
        if values.ndim > 1:
            return
        try:
            classes = voting.encode(values)[0]
        except TypeError:  # payloads such as dicts are not classes
            return
        if values.dtype.kind in "iuf" and len(classes) > len(CLASS_COLORS):
            finite = classes[np.isfinite(classes)]
            shades = colormaps["viridis"].with_extremes(bad=MUTED)
            self._scale = ScalarMappable(Normalize(finite[0], finite[-1]), shades)
        else:
            self._codes = {label: code for code, label in enumerate(classes.tolist())}
        self._classes = classes

    def of_values(self, values: Array) -> Array:
        if self._scale is not None:
            return np.asarray(self._scale.to_rgba(values))
        # NaN equals no key, and sorts last.
        codes = [self._codes.get(value, len(self._codes) - 1) for value in values.tolist()]
        return CLASS_COLORS.take(np.array(codes, int), axis=0, mode="wrap")

    def of_points(self, indices: Array) -> Array:
        if self._values is None or not (self._codes or self._scale):
            return np.tile(to_rgba(PLAIN), (len(indices), 1))
        return self.of_values(self._values[indices])

    def draw_key(self, ax: Axes, notes: list[str]) -> None:
        """Draw a colour bar or a legend. If classes outnumber colours, add a note instead."""
        if self._scale is not None:
            ax.figure.colorbar(self._scale, ax=ax, label="value", shrink=0.8)
        elif len(self._codes) > len(CLASS_COLORS):
            notes.append(f"{len(self._codes):,} classes share {len(CLASS_COLORS)} colours")
        elif self._codes:
            names = [format_value(label, LABEL_WIDTH) for label in self._classes]
            legend(ax, list(zip(map(marker, CLASS_COLORS), names, strict=False)))
