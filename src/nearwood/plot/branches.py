"""The tree as boxes and branches."""

import itertools

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba

from .._base import inputs
from ..nodes import Node, format_point, format_value
from ..tree import KDTree
from . import style

_WHOLE_TREE_NODES = 31
_TOP_LEVELS = 4
_MOST_NODES = 255
_FONT_SIZE, _SMALLEST_FONT_SIZE = 9, 3
_CHARACTER_WIDTH = 0.62 * _FONT_SIZE / 72  # inches


def diagram(tree: KDTree, *, levels: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw the nodes from the root down, each with its point or its plane.

    A left branch leads to the lower coordinates. On axis 1, that is down in `partition`'s picture.

    Parameters
    ----------
    tree : KDTree
    levels : int, optional
        How many levels to draw; they may hold up to 255 nodes. By default a tree of up to 31 nodes
        is drawn whole, and a larger one to four levels.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> tree = KDTree([(2, 3), (5, 4), (9, 6)], ["oak", "oak", "ash"], split="cycle")
    >>> len(diagram(tree).texts)
    3
    """
    root = style.root_of(tree)
    levels = None if levels is None else inputs.positive_integer(levels, "levels")
    nodes = _top(root, levels) if root else []
    depth = 1 + max((node.level for node in nodes), default=0)
    digits = style.digits_for(root.subtree_points) if root else 0
    labels = [_lines(node, tree, digits, is_last=node.level == depth - 1) for node in nodes]

    # Each node has its own column. Two on one level have an ancestor's column between them,
    # so a box may be two columns wide.
    longest = max((len(line) for lines in labels for line in lines), default=0)
    width = (len(nodes) + 1) * (longest + 3) / 2 * _CHARACTER_WIDTH
    ax = style.axes_for(ax, (max(width + 0.2, 4), 0.9 * depth + 0.5))
    room = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    places = {node: (column, -node.level) for column, node in enumerate(nodes)}
    branches = [(places[node.parent], places[node]) for node in nodes if node.parent]
    ax.add_collection(LineCollection(branches, colors=style.MUTED, linewidths=1.2, zorder=1))
    palette = style.Palette(tree)
    for node, lines in zip(nodes, labels, strict=True):
        color = to_rgba(style.MUTED) if node.index is None else palette.of_points(node.indices)[0]
        ax.text(
            *places[node],
            "\n".join(lines),
            ha="center",
            va="center",
            fontsize=max(_FONT_SIZE * min(1, 1.2 * room / width), _SMALLEST_FONT_SIZE),
            color=style.INK,
            bbox={"boxstyle": "round,pad=0.4", "fc": 0.85 + 0.15 * np.array(color), "ec": color},
            **style.LITERAL,
        )
    ax.set(xlim=(-1, len(nodes)), ylim=(0.5 - depth, 0.5))
    ax.set_axis_off()
    cut_short = f"; top {depth} of {tree.depth} levels" if depth < tree.depth else ""
    sides = ["left branches lead to lower coordinates"] if depth > 1 else []
    style.title(ax, "\n".join([style.headline(tree) + cut_short, *sides, *style.hints(tree)]))
    return ax


def _top(root: Node, levels: int | None) -> list[Node]:
    """The nodes to draw, from left to right."""
    nodes = list(itertools.islice(root.walk("level"), _MOST_NODES + 1))
    if levels is not None or len(nodes) > _WHOLE_TREE_NODES:
        nodes = [node for node in nodes if node.level < (levels or _TOP_LEVELS)]
    if len(nodes) > _MOST_NODES:
        raise ValueError(
            f"levels: {levels} of them hold over {_MOST_NODES} nodes, too many to read"
        )
    return sorted(nodes, key=lambda node: node.left.end if node.left else node.start + 0.5)


def _lines(node: Node, tree: KDTree, digits: int, is_last: bool) -> list[str]:
    if (position := node.position) is not None:
        lines = [format_point(position, digits)]
        if tree.values is not None:
            lines.insert(0, format_value(node.value, style.LABEL_WIDTH))
        if node.axis is not None and not node.is_leaf:
            lines.append(style.axis_title(tree, node.axis))
    elif node.axis is None:
        lines = [style.points(node.count)]
    else:
        lines = [style.axis_title(tree, node.axis), f"at {node.cut:.{digits}g}"]
    if is_last and not node.is_leaf:
        lines.append(f"{node.count - len(node.indices):,} below")
    return lines
