"""The textbook's search in plain Python, which records each step and can put it into words."""

import bisect
import functools
import math
from dataclasses import dataclass

import numpy as np

from ._base import inputs, memory
from ._base.types import Array
from .metrics import Function, Metric
from .nodes import Node, format_point
from .results import Neighbors, no_neighbors

__all__ = ["MAX_STEPS", "Explanation", "Step"]

MAX_STEPS = 200_000

_PRINTED_STEPS = 200
_PRINTED_NEIGHBORS = 20
_PRINTED_NAMES = 6


@dataclass(frozen=True)
class Step:
    """One step of a search.

    Attributes
    ----------
    kind : {"descend", "measure", "cross", "prune"}
        The search goes to the child on the query's side of a plane; measures the distance to a
        point; searches the child on the other side; or skips that child.
    node : Node
        Where the step was taken.
    distance : float
        From the query to the point that was measured. In other steps, to the node's plane.
    bound : float
        The distance to the farthest of the `k` points that are kept after this step. It is `inf`
        while fewer than `k` points have been measured.
    index : int or None
        The index of the point that was measured. `None` in other steps.

    Examples
    --------
    >>> import nearwood
    >>> tree = nearwood.KDTree([(2, 3), (5, 4), (9, 6)], split="cycle")
    >>> tree.explain((9, 5)).steps[1]
    Step(kind='measure', node=<Node (9, 6)>, distance=1.0, bound=1.0, index=2)
    """

    kind: str
    node: Node
    distance: float
    bound: float
    index: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """A search for the neighbours of `x`, step by step. Print it to read it.

    Attributes
    ----------
    x : array of shape (d,)
        The query.
    steps : tuple of Step
        All of them, though printing shows only the first 200.
    neighbors : Neighbors
        The answer, which is the same as that of `tree.query`.

    Examples
    --------
    >>> import nearwood
    >>> tree = nearwood.KDTree([(2, 3), (5, 4), (9, 6)], split="cycle")
    >>> print(tree.explain((9, 5)))
    Looking for the nearest point to (9, 5).
    Axis 0 is x and axis 1 is y. On y, the left child is below the plane and the right one above.
    The bound is the distance to the nearest point so far. # gives a point's index.
      1. descend at #1 (5, 4): on x, 9 ≥ 5, so go to the right child
      2.   measure #2 (9, 6): 1 away; keep it; the bound is now 1
      3. measure #1 (5, 4): 4.12311 away; too far to keep
      4. prune at #1 (5, 4): the plane x = 5 is 4 away, beyond the bound 1, so skip the left child
    Measured 2 of 3 points. Found:
         (9, 6), index 2, at 1
    """

    x: Array
    steps: tuple[Step, ...]
    neighbors: Neighbors

    def __repr__(self) -> str:
        return f"<Explanation: {len(self.steps):,} steps for {format_point(self.x)}>"

    def __str__(self) -> str:
        wanted = "the nearest point" if self._k == 1 else f"the {self._k:,} nearest points"
        aim = f"Looking for {wanted} to {format_point(self.x)}."
        if not self.steps:
            return f"{aim}\nThe tree is empty, so there is none."
        return "\n".join([aim, *self._key(), *self._story(), *self._answer()])

    def sentence(self, number: int) -> str:
        """Put one step into words.

        Parameters
        ----------
        number : int
            Its place in `steps`, from 0.

        Returns
        -------
        str

        Examples
        --------
        >>> import nearwood
        >>> tree = nearwood.KDTree([(2, 3), (5, 4), (9, 6)], split="cycle")
        >>> tree.explain((9, 5)).sentence(1)
        'measure #2 (9, 6): 1 away; keep it; the bound is now 1'
        """
        step = self.steps[number]
        if step.kind == "measure":
            return f"measure {_point(step)}: {step.distance:.6g} away; {self._verdict(step)}"
        node = step.node
        assert node.axis is not None and node.cut is not None
        place = f"a node of {node.count:,} points" if node.index is None else _point(step)
        axis, coordinate = self.steps[0].node.axis_names[node.axis], self.x[node.axis]
        goes_left = bool(coordinate < node.cut)
        if step.kind == "descend":
            test = f"{coordinate:.10g} {'<' if goes_left else '≥'} {node.cut:.10g}"
            return f"descend at {place}: on {axis}, {test}, so go to {_child(node, goes_left)}"
        plane = f"the plane {axis} = {node.cut:.10g} is {step.distance:.6g} away"
        action = f"{'skip' if step.kind == 'prune' else 'search'} {_child(node, not goes_left)}"
        return f"{step.kind} at {place}: {plane}, {_reason(step)}, so {action}"

    @property
    def _k(self) -> int:
        return len(self.neighbors.indices)

    @functools.cached_property
    def _rivals(self) -> dict[int | None, Step]:
        """For each measured point, the farthest of the k kept ones that it had to beat, if any."""
        kept: list[Step] = []
        rivals = {}
        for step in self.steps:
            if step.kind == "measure":
                if len(kept) == self._k:
                    rivals[step.index] = kept[-1]
                bisect.insort(kept, step, key=rank)
                del kept[self._k :]
        return rivals

    def _verdict(self, step: Step) -> str:
        """Whether a measured point was kept, and which one it displaced."""
        rival = self._rivals.get(step.index)
        if rival is None:
            if step.bound == math.inf:
                return "keep it; there is no bound yet"
            return f"keep it; the bound is now {step.bound:.6g}"
        is_tie = step.distance == rival.distance
        if rank(step) > rank(rival):
            if is_tie:
                return f"not kept, as #{rival.index} is equally near and has a lower index"
            return "too far to keep"
        swap = f"keep it and drop {_point(rival)}"
        if is_tie:
            return f"{swap}, which is equally near but has a higher index"
        change = "stays" if step.bound == rival.distance else "shrinks to"
        return f"{swap}; the bound {change} {step.bound:.6g}"

    def _key(self) -> list[str]:
        """What a newcomer must know to read the steps."""
        names = self.steps[0].node.axis_names
        if len(names) == 2:
            axes = f"Axis 0 is {names[0]} and axis 1 is {names[1]}. "
            axes += f"On {names[1]}, the left child is below the plane and the right one above."
        else:
            axes = "A left child has the lower coordinates on the axis that its parent splits."
            if 1 < len(names) <= _PRINTED_NAMES and names[0] != "axis 0":
                axes = f"Counted from 0, the axes are {', '.join(names)}. {axes}"
        farthest = "nearest point" if self._k == 1 else f"farthest of the {self._k:,} nearest"
        return [
            axes,
            f"The bound is the distance to the {farthest} so far. # gives a point's index.",
        ]

    def _story(self) -> list[str]:
        lines = []
        for number, step in enumerate(self.steps[:_PRINTED_STEPS]):
            node, indent = step.node, "  " * step.node.level
            if node.is_leaf and node.count > 1 and step.index == node.indices[0]:
                lines.append(f"     {indent}This leaf has {node.count:,} points; measure them all.")
            lines.append(f"{number + 1:3}. {indent}{self.sentence(number)}")
        if len(self.steps) > _PRINTED_STEPS:
            lines.append(f"     … and {len(self.steps) - _PRINTED_STEPS:,} more, all in .steps")
        return lines

    def _answer(self) -> list[str]:
        root = self.steps[0].node
        measured = {step.index: step for step in self.steps if step.kind == "measure"}
        lines = [f"Measured {len(measured):,} of {root.count:,} points. Found:"]
        found = self.neighbors.indices[self.neighbors.found].tolist()
        for index in found[:_PRINTED_NEIGHBORS]:
            step = measured[index]
            lines.append(f"     {_position(step)}, index {index}, at {step.distance:.6g}")
        if len(found) > _PRINTED_NEIGHBORS:
            lines.append(f"     … and {len(found) - _PRINTED_NEIGHBORS:,} more, all in .neighbors")
        if not root.is_textbook:
            lines += [
                "This tree is built for speed, with all its points in leaves. For the textbook's",
                'tree, with one point in each node, use split="cycle".',
            ]
        return lines


def rank(step: Step) -> tuple[float, int | None]:
    """The order of measured points: the nearer first, and in a tie the lower index."""
    return step.distance, step.index


def _position(step: Step) -> str:
    """The coordinates of the point that a step measures, or of the one in its node."""
    node = step.node
    return format_point(node.points[node.indices == step.index if node.is_leaf else ...][0])


def _point(step: Step) -> str:
    return f"#{step.index if step.node.is_leaf else step.node.index} {_position(step)}"


def _child(node: Node, is_left: bool) -> str:
    """Name a child. In a picture, one across a horizontal plane is not to the left or right."""
    notes = ["below" if is_left else "above"] if node.axis == 1 else []
    if not (node.left if is_left else node.right):
        notes.append("empty")
    name = f"the {'left' if is_left else 'right'} child"
    return f"{name} ({', '.join(notes)})" if notes else name


def _reason(step: Step) -> str:
    """Why a plane is crossed or pruned."""
    if step.kind == "prune":
        return f"beyond the bound {step.bound:.6g}"
    if step.distance > step.bound:
        return "but this metric rules nothing out"
    if step.bound == math.inf:
        return "and there is no bound yet"
    if step.distance == step.bound:
        return "exactly at the bound, where a point could tie"
    return f"within the bound {step.bound:.6g}"


def explain(root: Node | None, metric: Metric, x: Array, k: int) -> Explanation:
    """Run the search for `KDTree.explain`, which has checked `k` and the length of `x`."""
    if metric.embeds:
        raise ValueError(
            "explain cannot show a periodic, cosine or geographic tree, nor one with a sky, "
            "weighted or Mahalanobis metric: their searches do not use the coordinates you gave"
        )
    if x.ndim != 1:
        raise ValueError(f"x must be one point to explain, not a batch of shape {x.shape}")
    inputs.check_coordinates(x[None], "x")
    memory.require(16 * k, f"k={k:,} neighbours", "lower k")
    x = x.astype(np.float64)
    x.flags.writeable = False  # a function metric must not move it
    # A plain function may be defined only at the stored points, so it is never asked about a plane.
    is_opaque = type(metric) is Function
    steps: list[Step] = []
    best: list[tuple[float, int]] = []

    def bound() -> float:
        return best[-1][0] if len(best) == k else math.inf

    def distances_to(points: Array) -> list[float]:
        if not isinstance(metric, Function):
            return metric(x, points).tolist()
        distances = [float(metric(x, point)) for point in points.astype(np.float64)]
        if any(map(math.isnan, distances)):
            raise inputs.BadRowError("x", 0, "is at a distance of NaN from a point, by the metric")
        return distances

    def measure(node: Node) -> None:
        indices = node.indices.tolist()
        if len(steps) + len(indices) > MAX_STEPS:
            raise ValueError(
                f"this search takes more than {MAX_STEPS:,} steps, too many to explain; "
                "use fewer points or a lower k"
            )
        for index, distance in zip(indices, distances_to(node.points), strict=True):
            bisect.insort(best, (distance, index))
            del best[k:]
            steps.append(Step("measure", node, distance, bound(), index))

    def search(node: Node | None) -> None:
        if node is None:
            return
        if node.is_leaf:
            measure(node)
            return
        on_plane = x.copy()
        on_plane[node.axis] = node.cut
        gap = abs(x - on_plane).max().item() if is_opaque else distances_to(on_plane[None])[0]
        near, far = (node.left, node.right) if (x < on_plane).any() else (node.right, node.left)
        steps.append(Step("descend", node, gap, bound()))
        search(near)
        measure(node)
        must_cross = is_opaque or gap <= bound()
        steps.append(Step("cross" if must_cross else "prune", node, gap, bound()))
        if must_cross:
            search(far)

    search(root)
    distances, indices = (row[0] for row in no_neighbors(1, k))
    for slot, neighbor in enumerate(best):
        distances[slot], indices[slot] = neighbor
    return Explanation(x, tuple(steps), Neighbors(distances, indices))
