"""The flat window through which a tree's space is seen."""

import operator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from .._base.types import MAX_COORDINATE, Array
from ..metrics import Spherical
from ..nodes import Node, format_point, format_value
from ..tree import KDTree
from . import style

Dims = tuple[int, int] | None

_MOST_LABELS = 20
_MOST_POINTS = 20_000
_READABLE_CUTS = 600
_MOST_CUTS = 20_000
_MOST_OBLONG = 4  # beyond this the axes probably have different units


class Plane:
    """Two of a tree's axes, with the others held at the coordinates of `through`.

    `flat` has the stored points' two coordinates, in the order of `indices`, and `low` and `high`
    are the window's corners. A 1-D tree is drawn along the line y = 0.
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
        """The points of the slice that are seen at `flat`."""
        points = np.tile(self.through, (*flat.shape[:-1], 1))
        points[..., self.dims] = flat[..., : len(self.dims)]
        return points.clip(-MAX_COORDINATE, MAX_COORDINATE)

    def frame(self, flat: Array) -> None:
        """Fit the window round some places."""
        low, high = (flat.min(axis=0), flat.max(axis=0)) if len(flat) else np.zeros((2, 2))
        span = high - low
        thickness = span.max() / 3 or max(1.0, 1e-3 * np.abs(low).max())
        share = 0.1 if len(self.flat) <= _MOST_LABELS else 0.03  # labels need room
        margin = np.where(span > 0, share * span, thickness / 2)
        margin = np.maximum(margin, 1e-12 * np.abs(low))  # Matplotlib resolves no finer
        self.low, self.high = low - margin, high + margin

    def cell(self, low: Array, high: Array) -> tuple[Array, Array] | None:
        """The corners of what is seen of a region, if anything is."""
        at, hidden = self.through, self.hidden
        if hidden and not ((low <= at) & (at < high))[hidden].all():
            return None
        start, end, shown = self.low.copy(), self.high.copy(), len(self.dims)
        start[:shown] = np.maximum(start[:shown], low[self.dims])
        end[:shown] = np.minimum(end[:shown], high[self.dims])
        return (start, end) if (start <= end).all() else None

    def cut(self, node: Node) -> Array | None:
        """The ends of the line that is seen of a node's plane, if any is."""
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
            label.set(text=format_value(names[axis]) if names else f"axis {axis}", **style.LITERAL)
        if len(self.dims) == 1:
            ax.set_yticks([])
        ax.tick_params(labelsize=8, color=style.MUTED)
        ax.spines[:].set_color(style.MUTED)

    def draw_cuts(self, ax: Axes, levels: int | None = None, color: str = style.INK) -> None:
        """The planes from the root down, ever thinner: `levels` of them, or as many as read."""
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

    def visible(self) -> Array:
        """The rows of `flat` to draw: those in the window, or an even sample of very many."""
        rows = np.flatnonzero(((self.low <= self.flat) & (self.flat <= self.high)).all(axis=1))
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

    def draw_labels(self, ax: Axes, rows: Array) -> bool:
        """Write coordinates and values beside the points, if they are few. Tell whether so."""
        if not 0 < len(rows) <= _MOST_LABELS:
            return False
        points, values = self.tree.points[self.indices[rows]], self.tree.values
        digits = style.digits_for(points)
        together: dict[tuple[float, float], list[int]] = {}
        for number, (across, up) in enumerate(self.flat[rows].tolist()):
            together.setdefault((across, up), []).append(number)
        for place, (first, *others) in together.items():
            words = format_point(points[first], digits)
            if values is not None:
                value = values[self.indices[rows[first]]]
                words = f"{format_value(value, style.LABEL_WIDTH)} {words}"
            is_at_edge = place[0] > self.high[0] - 0.15 * (self.high[0] - self.low[0])
            ax.annotate(
                words + (f" and {len(others)} more" if others else ""),
                place,
                xytext=(-5, -12) if is_at_edge else (5, 5),
                textcoords="offset points",
                ha="right" if is_at_edge else "left",
                fontsize=9 if len(rows) <= 10 else 7,
                color=style.INK,
                path_effects=[withStroke(linewidth=2.5, foreground="white")],
                zorder=8,
                **style.LITERAL,
            )
        return True

    def caption(self, headline: str) -> str:
        """A title that owns up to what has been left out."""
        return f"{headline}\n{'; '.join(self.notes)}" if self.notes else headline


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
