"""The pictures that commands save."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .. import plot
from .._base.files import replacing
from .._base.types import Array
from ..plot import style
from ..tree import KDTree

_DPI = 150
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
