"""The pictures that commands save."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .. import plot
from .._base import axes
from .._base.files import replacing
from .._base.types import Array
from ..plot import style
from ..tree import KDTree
from .messages import printable
from .space import Space

_DPI = 150
_NOISE = "#c8ced4"
_MOST_NAMED = 10  # clusters in a legend
_MOST_NUMBERED = 20  # classes whose counts still fit in the cells


def search(tree: KDTree, x: Array, k: int, label_all: bool, path: Path) -> None:
    labels = label_all or None
    with plt.ioff(), replacing(path) as draft:
        if path.suffix.lower() == ".gif":
            plot.animate(tree, x, k, labels=labels).save(draft, writer="pillow")
        else:
            plot.search(tree, x, k, labels=labels)
            plt.savefig(draft, dpi=_DPI)
        plt.close()


def scores(
    accuracies: Array, best: int, matrix: tuple[list[str], Array] | None, path: Path
) -> None:
    """Accuracy against k, and beside it the confusion matrix if there is one."""
    panels = 1 + (matrix is not None)
    with plt.ioff(), replacing(path) as draft:
        figure = plt.figure(figsize=(5.5 * panels, 4.6), layout="constrained")
        _accuracy(figure.add_subplot(1, panels, 1), accuracies, best)
        if matrix is not None:
            _confusion(figure.add_subplot(1, panels, 2), *matrix, best)
        figure.savefig(draft, dpi=_DPI)
        plt.close(figure)


def clusters(points: Array, labels: Array, title: str, space: Space, path: Path) -> None:
    """Seen from above. The largest clusters are named, the others are paler, and noise is grey."""
    shown = _plan_view(space)
    places = points[:, shown] if len(shown) == 2 else np.column_stack([points, labels])
    names, codes, sizes = np.unique(labels[labels >= 0], return_inverse=True, return_counts=True)
    by_size = np.argsort(-sizes, kind="stable")
    colors = style.CLASS_COLORS[:_MOST_NAMED].take(by_size.argsort(), axis=0, mode="wrap")
    colors[by_size[_MOST_NAMED:], :3] = 0.45 + 0.55 * colors[by_size[_MOST_NAMED:], :3]
    looks = {"s": np.clip(30_000 / len(points), 0.4, 30), "linewidths": 0, "rasterized": True}
    entries = [(style.marker(colors[at]), f"cluster {names[at]}") for at in by_size[:_MOST_NAMED]]
    entries += [(style.marker(_NOISE), "none (-1)")] * bool((labels < 0).any())
    titles = [
        printable(space.columns[at])[:60] + " (standardised)" * bool(space.means) for at in shown
    ]
    with plt.ioff(), replacing(path) as draft:
        ax = style.axes_for(None, (8, 6))
        style.dots(ax, places[labels < 0], color=_NOISE, **looks)
        style.dots(ax, places[labels >= 0], color=colors[codes], **looks)
        for axis, name in zip((ax.xaxis, ax.yaxis), [*titles, "cluster"], strict=False):
            axis.set_label_text(name, **style.LITERAL)
        if space.metric in axes.ORDER or (space.system and space.system.is_geographic):
            latitude = min(abs(float(np.median(places[:, 1]))), 75)
            ax.set_aspect(1 / np.cos(np.radians(latitude)), adjustable="datalim")
        elif {0, 1} <= set(space.axes):
            ax.set_aspect(1, adjustable="datalim")
        ax.ticklabel_format(useOffset=False, scilimits=(-6, 9))
        ax.locator_params(axis="x", nbins=6)
        style.legend(ax, entries)
        style.title(ax, title)
        plt.savefig(draft, dpi=_DPI)
        plt.close()


def _plan_view(space: Space) -> list[int]:
    """The coordinates to draw across and up: x and y if there are such, or else the first two."""
    if {0, 1} <= set(space.axes):
        return [space.axes.index(0), space.axes.index(1)]
    return [0, 1][: len(space.columns)]


def _accuracy(ax: Axes, accuracies: Array, best: int) -> None:
    ax.plot(np.arange(1, len(accuracies) + 1), accuracies, ".-", color=style.PLAIN)
    ax.plot(best, accuracies[best - 1], "o", color=style.INK, markersize=11, fillstyle="none")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="k", ylabel="leave-one-out accuracy")
    ax.spines[["top", "right"]].set_visible(False)
    style.title(ax, f"Best: k = {best}, {accuracies[best - 1]:.2%}")


def _confusion(ax: Axes, classes: list[str], counts: Array, k: int) -> None:
    shares = counts / counts.sum(axis=1, keepdims=True)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    names, size = [name[: style.LABEL_WIDTH] for name in classes], min(10, 160 / len(classes))
    ax.set_xticks(range(len(names)), names, rotation=45, ha="right", size=size, **style.LITERAL)
    ax.set_yticks(range(len(names)), names, size=size, **style.LITERAL)
    ax.set(xlabel="predicted", ylabel="true")
    for row, column in np.argwhere(counts) if len(classes) <= _MOST_NUMBERED else ():
        color = "white" if shares[row, column] > 0.6 else style.INK
        count = f"{counts[row, column]:,}"
        ax.text(column, row, count, ha="center", va="center", color=color, size=0.8 * size)
    style.title(ax, f"Confusion matrix at k = {k}")
