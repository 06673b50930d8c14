"""A search as a picture or a film: the cells it enters and prunes, and its shrinking circle."""

import math
import textwrap

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from .._base.types import Array
from ..explain import Step, rank
from ..metrics import Function, Metric
from ..tree import KDTree
from . import style
from .plane import Dims, Plane, dot_area

_VISITED, _PRUNED, _CUTS = "#ffeab0", "#e6edf3", "#5b6b7a"
_BOUND, _MEASURED, _UNMEASURED, _CURRENT = "#d1342f", "#1d5f8a", "#a3aeb9", "#f08c00"
_MOST_UNZOOMED, _MOST_WHOLE_SEARCH = 100, 500
_POINTS_IN_ZOOM = 150
_MOST_ALL_LABELLED = 20
_EARLIER_CIRCLES = 6
_MOST_FRAMES = 80
_FRAME_MILLISECONDS = 900


def search(
    tree: KDTree,
    x: ArrayLike,
    k: int = 1,
    *,
    zoom: bool = True,
    labels: bool | None = None,
    dims: Dims = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `tree.explain(x, k)`: the cells visited and pruned, and the points measured.

    A circle round `x` shows the bound. It has the metric's shape, such as a diamond for Manhattan.
    If the metric is a plain function, no circle is drawn; wrap it in `Monotone` to get one.

    Parameters
    ----------
    tree : KDTree
    x, k
        As in `KDTree.explain`.
    zoom : bool
        Close in on the measured points if the tree has more than 100 points, unless all are to be
        labelled. If it has more than 500, close in on `x`.
    labels : bool, optional
        `True` labels every point, and `False` none. The default labels the points that the search
        measures, and the rest too in a tree of at most 20. A label gives the index, as the steps
        do. Only the 500 nearest to `x` are written.
    dims, ax
        As in `partition`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> tree = KDTree([(2, 3), (5, 4), (9, 6)], ["oak", "oak", "ash"], split="cycle")
    >>> ax = search(tree, (9, 5))
    >>> ax.figure.axes == [ax]
    True
    """
    scene = _Scene(tree, x, k, zoom, labels, dims, ax)
    scene.show(len(scene.steps))
    style.title(scene.ax, scene.summary())
    return scene.ax


def animate(
    tree: KDTree,
    x: ArrayLike,
    k: int = 1,
    *,
    zoom: bool = True,
    labels: bool | None = None,
    dims: Dims = None,
    ax: Axes | None = None,
) -> FuncAnimation:
    """Play `search` as a film, with a frame for each step and a last one for the answer.

    Of a search with more than 80 steps, 80 are shown, evenly spaced.

    Parameters
    ----------
    tree, x, k, zoom, labels, dims, ax
        As in `search`.

    Returns
    -------
    matplotlib.animation.FuncAnimation
        Keep it with `.save("search.gif", writer="pillow")`, or show it with `.to_jshtml()`.

    Examples
    --------
    >>> tree = KDTree([(2, 3), (5, 4), (9, 6)], ["oak", "oak", "ash"], split="cycle")
    >>> "<script" in animate(tree, (9, 5)).to_jshtml()
    True
    """
    scene = _Scene(tree, x, k, zoom, labels, dims, ax)
    total = len(scene.steps)
    stops = np.linspace(1, total, min(total, _MOST_FRAMES)).round().astype(int).tolist()

    def draw(frame: int) -> list[Artist]:
        if frame < len(stops):
            done = stops[frame]
            scene.show(done, scene.steps[done - 1])
            words = f"{done:,}/{total:,}: {scene.explanation.sentence(done - 1)}"
            lines = textwrap.wrap(words, style.TITLE_WIDTH, max_lines=3, placeholder=" …")
        else:
            scene.show(total)
            lines = scene.summary().splitlines()
        style.title(scene.ax, "\n".join(lines + [" "] * (3 - len(lines))))
        return []

    draw(len(stops))
    figure = scene.ax.figure.figure
    assert isinstance(figure, Figure)
    if ax is None:  # lay it out once, or the picture jumps about under its captions
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
    return FuncAnimation(figure, draw, len(stops) + 1, interval=_FRAME_MILLISECONDS)


class _Scene:
    """The picture of a search. `show` draws it as it stood after any number of steps."""

    def __init__(
        self,
        tree: KDTree,
        x: ArrayLike,
        k: int,
        zoom: bool,
        labels: bool | None,
        dims: Dims,
        ax: Axes | None,
    ) -> None:
        style.root_of(tree)  # which refuses anything but a tree
        style.check_labels(labels)
        self.explanation = tree.explain(x, k)
        self.steps, self.k = self.explanation.steps, k
        self.plane = plane = Plane(tree, dims, self.explanation.x)
        plane.notes += style.hints(tree)
        self.centre = plane.project(self.explanation.x)
        self.measures = [
            (number, step) for number, step in enumerate(self.steps) if step.kind == "measure"
        ]
        self._frame(zoom, labels)
        self.cells = self._cells()
        self.circle = _Circle(plane, self.centre)
        self.ax = style.axes_for(ax)
        self._artists: list[Artist] = []
        self._draw_backdrop(labels)

    def summary(self) -> str:
        found = int(self.explanation.neighbors.found.sum())
        if not found:
            return "The tree is empty"
        wanted = "The nearest" if found == 1 else f"The {found:,} nearest"
        total = style.points(len(self.plane.tree))
        return self.plane.caption(f"{wanted} of {total}, after measuring {len(self.measures):,}")

    def show(self, done: int, current: Step | None = None) -> None:
        for artist in self._artists:
            artist.remove()
        before = set(self.ax.get_children())
        self._draw_cells(done)
        self._draw_circles(done)
        self._draw_measured([step for number, step in self.measures if number < done])
        if current is not None:
            self._draw_current(current)
        self._artists = [artist for artist in self.ax.get_children() if artist not in before]

    def _places(self, indices: list[int | None] | Array) -> Array:
        return self.plane.project(self.plane.tree.points[np.array(indices, np.int64)])

    def _frame(self, zoom: bool, labels: bool | None) -> None:
        plane, centre, neighbors = self.plane, self.centre, self.explanation.neighbors
        found = self._places(neighbors.indices[neighbors.found])
        reach = np.hypot(*(found - centre).T).max(initial=0)
        around = np.array([[-1, -1], [1, 1]]) * [1, len(plane.dims) - 1]
        is_amid = len(found) and reach < np.ptp(plane.flat, axis=0).max() / 2
        circle = centre + around * (reach if is_amid else 0)
        plane.frame(np.vstack([plane.flat, circle]))
        if zoom and _MOST_UNZOOMED < len(plane.flat) <= _MOST_WHOLE_SEARCH and not labels:
            # The labels need room. A square keeps some of the pruned cells in view too.
            seen = np.vstack([self._places([step.index for _, step in self.measures]), circle])
            middle, half = (seen.min(0) + seen.max(0)) / 2, 0.55 * np.ptp(seen, axis=0).max()
            plane.frame(np.clip(middle + around * half, plane.low, plane.high))
        elif zoom and len(plane.flat) > _MOST_WHOLE_SEARCH:
            gaps = np.abs(plane.flat - centre).max(axis=1)
            wanted = min(max(_POINTS_IN_ZOOM, 8 * plane.tree.leaf_size), len(gaps) - 1)
            half = max(np.partition(gaps, wanted)[wanted], 1.5 * reach)
            if half > 0:
                plane.frame(np.clip(centre + around * half, plane.low, plane.high))

    def _cells(self) -> list[tuple[int, bool, Array]]:
        """Each visible cell as (the step that visits or prunes it, is pruned, its corners)."""
        cells = []
        for number, step in enumerate(self.steps):
            node = step.node
            if step.kind == "measure":
                if not node.is_leaf or (number and self.steps[number - 1].node is node):
                    continue
                low, high = node.region
            else:
                is_left = (self.explanation.x[node.axis] < node.cut) == (step.kind == "descend")
                if step.kind != "prune" and (node.left if is_left else node.right):
                    continue  # the child's own steps will colour its cells
                low, high = node.region
                (high if is_left else low)[node.axis] = node.cut
            if seen := self.plane.cell(low, high):
                (left, bottom), (right, top) = seen
                corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
                cells.append((number, step.kind == "prune", corners))
        return cells

    def _draw_backdrop(self, labels: bool | None) -> None:
        plane, ax = self.plane, self.ax
        rows = plane.visible()
        self.dot = dot_area(len(rows))
        plane.draw_cuts(ax, color=_CUTS)
        plane.draw_points(ax, rows, _UNMEASURED)
        plane.draw_labels(ax, self._to_label(rows, labels), rows, self._marks())
        style.dots(ax, self.centre, s=190, marker="*", c=style.INK, ec="white", lw=0.6, zorder=7)
        plane.draw_axes(ax)
        circles = [
            (Line2D([], [], color=_BOUND), "bound"),
            (Line2D([], [], color=_BOUND, lw=0.8, ls="--"), "earlier bounds"),
        ]
        style.legend(
            ax,
            [
                (style.marker(style.INK, "*", 10), "query"),
                (style.marker(_BOUND), "nearest"),
                (style.marker(_MEASURED), "measured"),
                (style.marker(_UNMEASURED), "not measured"),
                *(circles if self.circle.distances is not None else []),
                (Patch(color=_VISITED), "visited"),
                (Patch(color=_PRUNED), "pruned"),
            ],
        )

    def _marks(self) -> Array:
        """Places that labels should leave clear: the query, and its circle if it has one."""
        bound = self.steps[-1].bound if self.steps else math.inf
        if bound == math.inf or self.circle.distances is None:
            return self.centre
        rim = self.circle.outline(bound)[::15]
        return np.vstack([self.centre, rim, (rim[::2] + self.centre) / 2])

    def _to_label(self, drawn: Array, labels: bool | None) -> Array:
        """Which rows of the plane get a label: the measured ones first, each from the nearest."""
        plane = self.plane
        is_measured = np.isin(plane.indices, np.array([step.index for _, step in self.measures]))
        measured = np.flatnonzero(is_measured & plane.is_in_window())
        if outside := len(self.measures) - len(measured):
            plane.notes.append(f"{outside:,} of the measured points out of view")
        if labels is None:
            groups = [measured] if len(plane.flat) > _MOST_ALL_LABELLED else [drawn]
        else:
            groups = [measured, drawn[~is_measured[drawn]]] if labels else [drawn[:0]]
        gaps = np.hypot(*(plane.flat - self.centre).T)
        return np.concatenate([rows[np.argsort(gaps[rows], kind="stable")] for rows in groups])

    def _draw_cells(self, done: int) -> None:
        for name, color in (("visited", _VISITED), ("pruned", _PRUNED)):
            corners = [
                corners
                for number, is_pruned, corners in self.cells
                if number < done and is_pruned == (name == "pruned")
            ]
            cells = PolyCollection(corners, color=color, linewidths=0.3, zorder=1, gid=name)
            self.ax.add_collection(cells, autolim=False)

    def _draw_circles(self, done: int) -> None:
        bounds = sorted({step.bound for step in self.steps[:done]} - {math.inf})
        if not bounds or self.circle.distances is None:
            return
        outline = self.circle.outline(bounds[0]).T
        self.ax.fill(*outline, color=_BOUND, alpha=0.1, linewidth=0, zorder=1.5)
        self.ax.plot(*outline, color=_BOUND, linewidth=1.8, zorder=5, gid="bound")
        spaced = np.linspace(len(bounds) - 1, 1, min(len(bounds) - 1, _EARLIER_CIRCLES))
        for number in spaced.round().astype(int):
            earlier = self.circle.outline(bounds[number]).T
            self.ax.plot(*earlier, "--", color=_BOUND, linewidth=0.8, alpha=0.55, zorder=5)

    def _draw_measured(self, steps: list[Step]) -> None:
        ranked = sorted(steps, key=rank)
        places = self._places([step.index for step in ranked])
        nearest, others = places[: self.k], places[self.k :]
        spokes = [(self.centre, place) for place in nearest]
        self.ax.add_collection(
            LineCollection(spokes, colors=_BOUND, linewidths=0.8, zorder=5), autolim=False
        )
        style.dots(self.ax, others, s=self.dot, c=_MEASURED, lw=0, zorder=4.5, gid="measured")
        size = max(1.3 * self.dot, 20)
        style.dots(self.ax, nearest, s=size, c=_BOUND, ec="white", lw=0.5, zorder=6, gid="nearest")

    def _draw_current(self, step: Step) -> None:
        """Highlight the point or the plane that a step is about."""
        if step.kind == "measure":
            place = self._places([step.index])[0]
            self.ax.plot(*np.c_[self.centre, place], ":", color=style.INK, zorder=6)
            style.dots(self.ax, place, s=220, fc="none", ec=_CURRENT, lw=2, zorder=6)
        elif (line := self.plane.cut(step.node)) is not None:
            self.ax.plot(*line.T, color=_CURRENT, linewidth=4, zorder=3.5)


class _Circle:
    """The places at one distance from the query, whatever shape the metric gives them.

    Distances are sampled along rays from the query, and interpolated. For a norm that is exact.
    """

    def __init__(self, plane: Plane, centre: Array) -> None:
        angles = np.linspace(0, 2 * np.pi, 241)
        self.centre, self.rays = centre, np.c_[np.cos(angles), np.sin(angles)]
        reach = 2 * np.hypot(*(plane.high - plane.low))
        self.lengths = np.append(0, np.geomspace(1e-4, 1, 60) * reach)
        metric, x = plane.tree.metric, plane.through
        samples = (plane.lift(centre + ray * self.lengths[:, None]) for ray in self.rays)
        self.distances: Array | None = None  # a plain function may fail away from the points
        if isinstance(metric, Function):
            self.distances = np.array([[metric(x, point) for point in ray] for ray in samples])
        elif isinstance(metric, Metric):
            self.distances = np.array([metric(x, ray) for ray in samples])

    def outline(self, radius: float) -> Array:
        assert self.distances is not None
        lengths = [np.interp(radius, along, self.lengths) for along in self.distances]
        return self.centre + self.rays * np.array(lengths)[:, None]
