"""Pictures that divide the plane: into a tree's cells, or by the class that wins a vote."""

import math

import numpy as np
from matplotlib.axes import Axes

from .._base import inputs
from ..metrics import Function, Metric
from ..tree import KDTree
from . import style
from .plane import FEW_POINTS, Dims, Plane

_PIXELS = 400
_MOST_NUMBERS = 8_000_000  # held at once: each pixel's coordinates and neighbours
_MOST_OPERATIONS = 50_000_000_000
_MOST_FUNCTION_CALLS = 1_000_000
_FEWEST_PIXELS = 16


def partition(
    tree: KDTree,
    *,
    levels: int | None = None,
    labels: bool | None = None,
    dims: Dims = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the points, coloured by value, and the planes between them, thinner with depth.

    Of more than 20,000 points, a sample is drawn. The title says when anything is left out.

    Parameters
    ----------
    tree : KDTree
    levels : int, optional
        How many levels of planes to draw, up to 20,000 planes. The default is as many levels as
        fit in 600 planes.
    labels : bool, optional
        Whether to label the points, up to 500 of them. The default is to label them if there are
        at most 40. A label has the index, and the value and coordinates if there is room.
    dims : (int, int), optional
        The axes that run across and up the picture.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> tree = KDTree([(2, 3), (5, 4), (9, 6)], ["oak", "oak", "ash"], split="cycle")
    >>> partition(tree).set_title("Three trees").get_text()
    'Three trees'
    """
    plane = Plane(tree, dims)
    plane.notes += style.hints(tree)
    style.check_labels(labels)
    levels = None if levels is None else inputs.positive_integer(levels, "levels")
    ax, palette, rows = style.axes_for(ax), style.Palette(tree), plane.visible()
    plane.draw_cuts(ax, levels)
    plane.draw_points(ax, rows, palette.of_points(plane.indices[rows]))
    is_labelled = len(rows) <= FEW_POINTS if labels is None else labels
    shows_values = is_labelled and plane.draw_labels(ax, rows, rows)
    if not shows_values:
        palette.draw_key(ax, plane.notes)
    plane.draw_axes(ax)
    style.title(ax, plane.caption(style.headline(tree)))
    return ax


def decision_regions(
    tree: KDTree,
    k: int = 5,
    *,
    weights: str = "uniform",
    dims: Dims = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour each place by what `tree.classify` answers there, and draw the points on top.

    Where queries are costly, as with a function for a metric, the grid of places is coarser.

    Parameters
    ----------
    tree : KDTree
        Its values are the points' classes.
    k, weights
        As in `KDTree.classify`.
    dims, ax
        As in `partition`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> tree = KDTree([(2, 3), (5, 4), (9, 6)], ["oak", "oak", "ash"], split="cycle")
    >>> len(decision_regions(tree, k=1).images)
    1
    """
    plane = Plane(tree, dims)
    if not len(tree):
        raise ValueError("tree: it is empty, so it has no classes to draw")
    if plane.is_map:
        pole, latitude = tree.metric.pole, plane.dims.index(tree.metric.latitude_axis)
        plane.low[latitude] = max(plane.low[latitude], -pole)
        plane.high[latitude] = min(plane.high[latitude], pole)
    k = min(inputs.positive_integer(k, "k"), len(tree))
    side = _pixels(tree, k)
    centres = (np.arange(side) + 0.5) / side
    grid = plane.low + np.stack(np.meshgrid(centres, centres), axis=-1) * (plane.high - plane.low)
    votes = tree.classify(plane.lift(grid.reshape(-1, 2)), k, weights=weights)

    ax, palette, rows = style.axes_for(ax), style.Palette(tree), plane.visible()
    ax.imshow(
        palette.of_values(votes).reshape(side, side, 4),
        extent=(plane.low[0], plane.high[0], plane.low[1], plane.high[1]),
        origin="lower",
        interpolation="nearest",
        alpha=0.25,
    )
    plane.draw_points(ax, rows, palette.of_points(plane.indices[rows]))
    palette.draw_key(ax, plane.notes)
    plane.draw_axes(ax)
    voters = "The class of the nearest" if k == 1 else f"The vote of the {k:,} nearest"
    style.title(ax, plane.caption(f"{voters} of {style.points(len(tree))}"))
    return ax


def _pixels(tree: KDTree, k: int) -> int:
    """How many pixels a side of the picture gets. Each is a query, so costly ones get fewer."""
    metric, count, dimensions = tree.metric, len(tree), tree.dimensions
    if isinstance(metric, Metric):  # how many points a query measures, roughly
        measured = min(count, (k + 64) * 2 ** min(dimensions, 32))
    else:
        measured = count
    if isinstance(metric, Metric) and not isinstance(metric, Function):
        affordable = _MOST_OPERATIONS // (measured * dimensions)
    else:
        affordable = _MOST_FUNCTION_CALLS // measured
    side = math.isqrt(min(affordable, _MOST_NUMBERS // (k + dimensions)))
    if side < _FEWEST_PIXELS:
        raise ValueError(
            "tree: classifying a whole picture would take too long; use fewer points or "
            "dimensions, a lower k, or a built-in metric"
        )
    return min(_PIXELS, side - side % 2)  # an odd grid may hit (0, 0), which cosine refuses
