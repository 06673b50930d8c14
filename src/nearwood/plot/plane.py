"""The rectangle of a tree's space that a picture shows, with its points and cuts."""

import operator
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from .._base.types import MAX_COORDINATE, Array
from ..metrics import Spherical
from ..nodes import Node, format_point, format_value
from ..tree import KDTree
from . import style
from .labels import Labels

Dims = tuple[int, int] | None

FEW_POINTS = 40  # among more, no label has room for coordinates
_MOST_LABELS = 500
_MOST_CHARACTERS = 650  # of all labels together; more would hide the picture
_MOST_LISTED = 3  # indices in the label of points that coincide
_MOST_POINTS = 20_000
_READABLE_CUTS = 600
_MOST_CUTS = 20_000
_MOST_OBLONG = 4  # beyond this the axes probably have different units


class Plane:
    """A slice along two of a tree's axes. On the other axes it has the coordinates of `through`.

    `flat` has each stored point's place in the picture, and `indices` its index. `low` and `high`
    are the corners of the window, the part that is shown. A 1-D tree is drawn along y = 0.
    """

    def __init__(self, tree: KDTree, dims: Dims, through: Array | None = None) -> None:
        self.root, self.tree = style.root_of(tree), tree
        self.is_map = isinstance(tree.metric, Spherical)
        if dims is None and self.is_map:
            dims = (1 - tree.metric.latitude_axis, tree.metric.latitude_axis)
        self.dims = _chosen(tree, dims)
        self.hidden = [axis for axis in range(tree.dimensions) if axis not in self.dims]
        points = self.root.subtree_points if self.root else np.empty((0, tree.dimensions))
        self.indices = self.root.subtree_indices if self.root else np.empty(0, np.int64)
        self.flat = self.project(points)
        if through is None:
            through = np.zeros(tree.dimensions)
            if self.root and self.hidden:
                through[self.hidden] = np.median(points[:, self.hidden], axis=0)
        self.through = through
        self.notes: list[str] = []
        if self.hidden:
            self.notes.append(
                f"slice with the other axes at {format_point(through[self.hidden], 4)}"
            )
        self.frame(self.flat)

    def project(self, points: Array) -> Array:
        flat = np.zeros((*points.shape[:-1], 2))
        flat[..., : len(self.dims)] = points[..., self.dims]
        return flat

    def lift(self, flat: Array) -> Array:
        """Undo `project`: turn places in the picture into points of the slice."""
        points = np.tile(self.through, (*flat.shape[:-1], 1))
        points[..., self.dims] = flat[..., : len(self.dims)]
        return points.clip(-MAX_COORDINATE, MAX_COORDINATE)

    def frame(self, flat: Array) -> None:
        """Fit the window round some places."""
        low, high = (flat.min(axis=0), flat.max(axis=0)) if len(flat) else np.zeros((2, 2))
        span = high - low
        thickness = span.max() / 3 or max(1.0, 1e-3 * np.abs(low).max())
        share = 0.1 if len(self.flat) <= FEW_POINTS else 0.03  # labels need room
        margin = np.where(span > 0, share * span, thickness / 2)
        margin = np.maximum(margin, 1e-12 * np.abs(low))  # Matplotlib resolves no finer
        self.low, self.high = low - margin, high + margin

    def cell(self, low: Array, high: Array) -> tuple[Array, Array] | None:
        """The corners of a region's visible part, or `None` if it has none."""
        at, hidden = self.through, self.hidden
        if hidden and not ((low <= at) & (at < high))[hidden].all():
            return None
        start, end, shown = self.low.copy(), self.high.copy(), len(self.dims)
        start[:shown] = np.maximum(start[:shown], low[self.dims])
        end[:shown] = np.minimum(end[:shown], high[self.dims])
        return (start, end) if (start <= end).all() else None

    def cut(self, node: Node) -> Array | None:
        """The ends of the line that shows a node's plane, or `None` if it is not visible."""
        if node.is_leaf or node.axis not in self.dims:
            return None
        low, high = node.region
        low[node.axis] = high[node.axis] = node.cut
        ends = self.cell(low, high)
        return None if ends is None else np.array(ends)

    def draw_axes(self, ax: Axes) -> None:
        ax.set(xlim=(self.low[0], self.high[0]), ylim=(self.low[1], self.high[1]))
        span = self.high - self.low
        ax.set_aspect("equal" if span.max() <= _MOST_OBLONG * span.min() else "auto")
        names = self.tree.columns or (self.tree.metric.axis_names if self.is_map else None)
        for axis, label in zip(self.dims, (ax.xaxis.label, ax.yaxis.label), strict=False):
            words = format_value(names[axis]) if names else style.axis_title(self.tree, axis)
            label.set(text=words, **style.LITERAL)
        if len(self.dims) == 1:
            ax.set_yticks([])
        ax.tick_params(labelsize=8, color=style.MUTED)
        ax.spines[:].set_color(style.MUTED)

    def draw_cuts(self, ax: Axes, levels: int | None = None, color: str = style.INK) -> None:
        """Draw `levels` levels of planes, or as many as stay readable. Deeper ones are thinner."""
        rows: list[list[Array]] = []
        nodes = [self.root] if self.root and not self.root.is_leaf else []
        while nodes and len(rows) != levels:
            lines = [line for node in nodes if (line := self.cut(node)) is not None]
            if sum(map(len, rows)) + len(lines) > (_MOST_CUTS if levels else _READABLE_CUTS):
                break
            rows.append(lines)
            children = [child for node in nodes for child in (node.left, node.right) if child]
            nodes = [node for node in children if not node.is_leaf and self.cell(*node.region)]
        if nodes:
            self.notes.append(f"top {len(rows)} of {self.tree.depth} levels")
        rows = [row for row in rows if row]
        thinning = 0.6 ** (1 / max(len(rows) / 4, 1))
        widths = [2.2 * thinning**level for level, row in enumerate(rows) for _ in row]
        lines = [line for row in rows for line in row]
        ax.add_collection(
            LineCollection(lines, linewidths=widths or 1, colors=color, zorder=3, gid="cuts"),
            autolim=False,
        )

    def is_in_window(self) -> Array:
        return np.all((self.low <= self.flat) & (self.flat <= self.high), axis=1)

    def visible(self) -> Array:
        """The rows of `flat` to draw: those in the window, or a sample if they are too many."""
        rows = np.flatnonzero(self.is_in_window())
        if len(rows) > _MOST_POINTS:
            self.notes.append(f"a sample of {_MOST_POINTS:,} points")
            rows = rows[np.linspace(0, len(rows) - 1, _MOST_POINTS).astype(int)]
        return rows

    def draw_points(self, ax: Axes, rows: Array, colors: Any) -> None:
        is_sparse = len(rows) <= 1000
        style.dots(
            ax,
            self.flat[rows],
            s=dot_area(len(rows)),
            color=colors,
            edgecolors="white",
            linewidths=0.5 * is_sparse,
            alpha=1 if is_sparse else 0.55,  # or a crowd would hide the cuts
            zorder=4 if is_sparse else 2,
            rasterized=not is_sparse,
            gid="points",
        )

    def draw_labels(self, ax: Axes, rows: Array, drawn: Array, marks: Array | None = None) -> bool:
        """Label `rows` of the `drawn` points, the most important first, and keep off `marks`.

        A label has the point's index, and its value and coordinates if there is room for those.
        Return whether there was.
        """
        together: dict[tuple[float, float], list[int]] = {}
        for index, (across, up) in zip(
            self.indices[rows].tolist(), self.flat[rows].tolist(), strict=True
        ):
            together.setdefault((across, up), []).append(index)
        if not together:
            return False
        if len(together) > _MOST_LABELS:
            self.notes.append(f"only {_MOST_LABELS} of {len(together):,} labels")
        places = list(together)[:_MOST_LABELS]
        words = [_listed(together[place]) for place in places]
        if has_room := len(drawn) <= FEW_POINTS:
            details = self._describe([together[place][0] for place in places])
            longer = list(map(" ".join, zip(words, details, strict=True)))
            if has_room := sum(map(len, longer)) <= _MOST_CHARACTERS:
                words = longer
        dots = self.flat[drawn] if marks is None else np.vstack([self.flat[drawn], marks])
        Labels(ax, np.array(places), words, dots)
        return has_room

    def _describe(self, indices: list[int]) -> list[str]:
        points, values = self.tree.points[indices], self.tree.values
        digits = style.digits_for(points)
        words = [format_point(point, digits) for point in points]
        if values is None:
            return words
        names = [format_value(value, style.LABEL_WIDTH) for value in values[indices]]
        return list(map(" ".join, zip(names, words, strict=True)))

    def caption(self, headline: str) -> str:
        """A title, with notes on what the picture leaves out."""
        return "\n".join([headline, *textwrap.wrap("; ".join(self.notes), style.TITLE_WIDTH)])


def _listed(indices: list[int]) -> str:
    more = len(indices) - _MOST_LISTED
    listed = ", ".join(f"#{index}" for index in indices[:_MOST_LISTED])
    return f"{listed} and {more:,} more" if more > 0 else listed


def dot_area(count: int) -> float:
    return float(np.clip(260 / np.sqrt(count + 1), 2, 55))


def _chosen(tree: KDTree, dims: Dims) -> list[int]:
    if dims is None:
        return [0, 1][: tree.dimensions]
    try:
        chosen = [operator.index(axis) for axis in dims]
    except TypeError:
        raise TypeError(f"dims must be two axis numbers, not {dims!r:.60}") from None
    if len(chosen) != 2 or len(set(chosen) & set(range(tree.dimensions))) != 2:
        raise ValueError(
            f"dims must be two different axes below {tree.dimensions}, not {dims!r:.60}"
        )
    return chosen
