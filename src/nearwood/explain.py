"""The search as textbooks give it, in plain Python over node views, with every step recorded."""

import bisect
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


@dataclass(frozen=True)
class Step:
    """One step of a search.

    Attributes
    ----------
    kind : {"descend", "measure", "cross", "prune"}
    node : Node
        Where the step was taken.
    distance : float
        To the point that was measured, or else to the node's plane.
    bound : float
        The k-th best distance after the step.
    index : int or None
        The point that was measured.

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
    steps : tuple of Step
    neighbors : Neighbors
        The same as `tree.query` finds.

    Examples
    --------
    >>> import nearwood
    >>> tree = nearwood.KDTree([(2, 3), (5, 4), (9, 6)], split="cycle")
    >>> print(tree.explain((9, 5)))
    Looking for the nearest point to (9, 5).
      1. descend at (5, 4): on axis 0, 9 ≥ 5, so go right
      2.   measure (9, 6): 1 away; the bound shrinks to 1
      3. measure (5, 4): 4.12311 away
      4. prune at (5, 4): its plane is 4 away, beyond the bound 1, so skip the left side
    Measured 2 of 3 points. Found:
         (9, 6), index 2, at 1
    """

    x: Array
    steps: tuple[Step, ...]
    neighbors: Neighbors

    def __repr__(self) -> str:
        return f"<Explanation: {len(self.steps):,} steps for {format_point(self.x)}>"

    def __str__(self) -> str:
        k = len(self.neighbors.indices)
        wanted = "the nearest point" if k == 1 else f"the {k} nearest points"
        lines = [f"Looking for {wanted} to {format_point(self.x)}."]
        for number, step in enumerate(self.steps[:_PRINTED_STEPS]):
            lines.append(f"{number + 1:3}. {'  ' * step.node.level}{self.sentence(number)}")
        if len(self.steps) > _PRINTED_STEPS:
            lines.append(f"     … and {len(self.steps) - _PRINTED_STEPS:,} more, all in .steps")
        if not self.steps:
            return f"{lines[0]}\nThe tree is empty, so there is none."
        measured = {step.index: step for step in self.steps if step.kind == "measure"}
        lines.append(f"Measured {len(measured):,} of {self.steps[0].node.count:,} points. Found:")
        found = self.neighbors.indices[self.neighbors.found].tolist()
        for index in found[:_PRINTED_NEIGHBORS]:
            step = measured[index]
            lines.append(f"     {_point(step)}, index {index}, at {step.distance:.6g}")
        if len(found) > _PRINTED_NEIGHBORS:
            lines.append(f"     … and {len(found) - _PRINTED_NEIGHBORS:,} more, all in .neighbors")
        return "\n".join(lines)

    def sentence(self, number: int) -> str:
        """Put one step into words.

        Parameters
        ----------
        number : int
            Its place in `steps`.

        Returns
        -------
        str

        Examples
        --------
        >>> import nearwood
        >>> tree = nearwood.KDTree([(2, 3), (5, 4), (9, 6)], split="cycle")
        >>> tree.explain((9, 5)).sentence(1)
        'measure (9, 6): 1 away; the bound shrinks to 1'
        """
        step, number = self.steps[number], number % len(self.steps)
        node, distance = step.node, f"{step.distance:.6g}"
        if step.kind == "measure":
            is_closer = step.bound < (self.steps[number - 1].bound if number else math.inf)
            outcome = f"; the bound shrinks to {step.bound:.6g}" if is_closer else ""
            return f"measure {_point(step)}: {distance} away{outcome}"
        assert node.axis is not None and node.cut is not None
        goes_left = self.x[node.axis] < node.cut
        if step.kind == "descend":
            test = f"{self.x[node.axis]:.10g} {'<' if goes_left else '≥'} {node.cut:.10g}"
            side = f"go {'left' if goes_left else 'right'}"
            end = "" if (node.left if goes_left else node.right) else ", where there is no child"
            return f"descend at {node.label}: on axis {node.axis}, {test}, so {side}{end}"
        plane = f"{step.kind} at {node.label}: its plane is {distance} away"
        other = f"the {'right' if goes_left else 'left'} side"
        other += "" if (node.right if goes_left else node.left) else " (empty)"
        if step.kind == "prune":
            return f"{plane}, beyond the bound {step.bound:.6g}, so skip {other}"
        if step.distance > step.bound:
            return f"{plane}, but this metric rules nothing out, so search {other}"
        if step.bound == math.inf:
            return f"{plane}, and there is no bound yet, so search {other}"
        return f"{plane}, within the bound {step.bound:.6g}, so search {other}"


def _point(step: Step) -> str:
    return format_point(step.node.points[step.node.indices == step.index][0])


def explain(root: Node | None, metric: Metric, x: Array, k: int) -> Explanation:
    """What `KDTree.explain` gives, for a checked point and `k`."""
    if metric.embeds:
        raise ValueError(
            "explain cannot show a periodic, cosine or geographic tree, nor a sky, weighted or "
            "Mahalanobis one: flat planes and spheres would mislead there"
        )
    if x.ndim != 1:
        raise ValueError(f"x must be one point to explain, not a batch of shape {x.shape}")
    inputs.check_coordinates(x[None], "x")
    memory.require(16 * k, f"k={k:,} neighbours", "lower k")
    x = x.astype(np.float64)
    x.flags.writeable = False  # a function metric must not move it
    is_opaque = type(metric) is Function  # it may not even be defined between the points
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
    for rank, neighbor in enumerate(best):
        distances[rank], indices[rank] = neighbor
    return Explanation(x, tuple(steps), Neighbors(distances, indices))
