"""Labels beside points, placed so that they hide neither each other nor the points."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke

from .._base.types import Array
from . import style

# Lengths are in typographic points. A label tries each gap from its point in each direction,
# beginning at the upper right.
_ANGLES = np.pi / 4 + np.linspace(0, 2 * np.pi, 16, endpoint=False)
_DIRECTIONS = np.tile(np.c_[np.cos(_ANGLES), np.sin(_ANGLES)], (7, 1))
_GAPS = np.repeat([5, 10, 17, 26, 37, 50, 66], len(_ANGLES))
_IS_ALONG_A_CUT = np.abs(_DIRECTIONS).max(axis=1) > 0.9  # a plane may run through the point
_DOT_RADIUS = 3
# What each fault costs, as the extra gap that is worth having to avoid it.
_ALONG_A_CUT, _OVER_DOT, _OVER_LABELLED_DOT, _OVER_LABEL, _OUTSIDE = 3, 15, 80, 300, 500


class Labels(LineCollection):
    """Adds the labels to `ax`, and is itself the thin lines that join them to their points.

    The size of the axes is not known until they are drawn, so that is when labels get their places.
    `dots` are all the points that they should keep off.
    """

    def __init__(self, ax: Axes, places: Array, words: list[str], dots: Array) -> None:
        super().__init__([], colors=style.INK, linewidths=0.6, zorder=7.5, gid="leaders")
        self._places, self._dots = places, dots
        self._view: list[float] = []
        self._texts = [
            ax.annotate(
                text,
                place,
                xytext=(0, 0),
                textcoords="offset points",
                ha="center",
                va="center",
                fontsize=9 if len(words) <= 10 else 7 if len(words) <= 100 else 5,
                color=style.INK,
                path_effects=[withStroke(linewidth=2, foreground="white")],
                zorder=8,
                in_layout=False,
                **style.LITERAL,
            )
            for place, text in zip(places.tolist(), words, strict=True)
        ]
        ax.add_collection(self, autolim=False)

    def draw(self, renderer: RendererBase) -> None:
        ax = self.axes
        assert isinstance(ax, Axes)
        view = [*np.round(ax.bbox.size), *ax.viewLim.bounds]
        if view != self._view:  # the frames of a film all share one view
            self._view = view
            self._arrange(ax, renderer)
        super().draw(renderer)

    def _arrange(self, ax: Axes, renderer: RendererBase) -> None:
        pixels = ax.figure.dpi / 72
        places, dots = (
            ax.transData.transform(each) / pixels for each in (self._places, self._dots)
        )
        window = ax.bbox.get_points() / pixels
        # After zooming in, some points are out of view, and Matplotlib hides their labels.
        shown = np.flatnonzero(((window[0] <= places) & (places <= window[1])).all(axis=1))
        texts = [self._texts[number] for number in shown]
        sizes = np.reshape([text.get_window_extent(renderer).size for text in texts], (-1, 2))
        halves = sizes / pixels / 2 + 0.5
        offsets = _offsets(places[shown], halves, dots, window)
        leaders = []
        for text, place, half, offset in zip(texts, places[shown], halves, offsets, strict=True):
            text.xyann = tuple(offset)
            edge = np.clip(0, offset - half, offset + half)  # of the label, nearest to its point
            start = edge * _DOT_RADIUS / np.hypot(*edge)
            leaders.append(
                ax.transData.inverted().transform((place + np.array([start, edge])) * pixels)
            )
        self.set_segments(leaders)


def _offsets(places: Array, halves: Array, dots: Array, window: Array) -> Array:
    """From each place to the centre of its label, whose half width and height are in `halves`.

    Each label in turn takes the cheapest spot that is left.
    """
    centres = np.empty_like(places)
    for number, (place, half) in enumerate(zip(places, halves, strict=True)):
        spots = place + _DIRECTIONS * _GAPS[:, None] + np.clip(2 * _DIRECTIONS, -1, 1) * half
        costs = (
            _GAPS
            + _ALONG_A_CUT * _IS_ALONG_A_CUT
            + _OVER_DOT * _overlaps(spots, dots, half + _DOT_RADIUS)
            + _OVER_LABELLED_DOT * _overlaps(spots, places, half + _DOT_RADIUS)
            + _OVER_LABEL * _overlaps(spots, centres[:number], half + halves[:number])
            + _OUTSIDE * ((spots - half < window[0]) | (spots + half > window[1])).any(axis=1)
        )
        centres[number] = spots[costs.argmin()]
    return centres - places


def _overlaps(spots: Array, others: Array, reach: Array) -> Array:
    """For each spot, how many of `others` are within `reach` of it on both axes."""
    reach = np.broadcast_to(reach, others.shape)
    is_near = ((others > spots.min(0) - reach) & (others < spots.max(0) + reach)).all(axis=1)
    is_over = np.abs(spots[:, None] - others[is_near]) < reach[is_near]
    return np.sum(is_over[..., 0] & is_over[..., 1], axis=1)
