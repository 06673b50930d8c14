"""The search as textbooks give it, in plain Python over node views, with every step recorded."""

import bisect
import math
from dataclasses import dataclass

import numpy as np

from . import inputs, memory
from .kernels.layout import Array
from .metrics import Function, Metric
from .nodes import Node, format_point
from .results import Neighbors, no_neighbors

_PRINTED_STEPS = 200


@dataclass(frozen=True)
class Step:
    """One step of a search.

    `kind` is "descend", "measure", "cross" or "prune". `distance` is to the point `index` that
    was measured, or else to the node's plane. `bound` is the k-th best distance after the step.
    """

    kind: str
    node: Node
    distance: float
    bound: float
    index: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """A search for the neighbours of `x`, step by step. Print it to read it."""

    x: Array
    steps: tuple[Step, ...]
    neighbors: Neighbors

    def __repr__(self) -> str:
        return f"<Explanation: {len(self.steps):,} steps for {format_point(self.x)}>"

    def __str__(self) -> str:
        k = len(self.neighbors.indices)
        wanted = "the nearest point" if k == 1 else f"the {k} nearest points"
        lines = [f"Looking for {wanted} to {format_point(self.x)}."]
        bound = math.inf
        for number, step in enumerate(self.steps[:_PRINTED_STEPS], 1):
            lines.append(f"{number:3}. {'  ' * step.node.level}{self._sentence(step, bound)}")
            bound = step.bound
        if len(self.steps) > _PRINTED_STEPS:
            lines.append(f"     … and {len(self.steps) - _PRINTED_STEPS:,} more, all in .steps")
        measured = {step.index: step for step in self.steps if step.kind == "measure"}
        total = self.steps[0].node.count if self.steps else 0
        lines.append(f"Measured {len(measured):,} of {total:,} points. Found:")
        for index in self.neighbors.indices[self.neighbors.found].tolist():
            step = measured[index]
            lines.append(f"     {_point(step)}, index {index}, at {step.distance:.6g}")
        return "\n".join(lines)

    def _sentence(self, step: Step, earlier_bound: float) -> str:
        node, distance = step.node, f"{step.distance:.6g}"
        if step.kind == "measure":
            is_closer = step.bound < earlier_bound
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
        return f"{plane}, within the bound {step.bound:.6g}, so search {other}"


def _point(step: Step) -> str:
    return format_point(step.node.points[step.node.indices == step.index][0])


def explain(root: Node | None, metric: Metric, x: Array, k: int) -> Explanation:
    if metric.embeds:
        raise ValueError(
            "explain cannot show a periodic, cosine or geographic tree: "
            "flat planes and spheres would mislead there"
        )
    if x.ndim != 1:
        raise ValueError(f"x must be one point to explain, not a batch of shape {x.shape}")
    inputs.check_coordinates(x[None], "x")
    memory.require(16 * k, f"k={k:,} neighbours", "lower k")
    x = x.astype(np.float64)
    steps: list[Step] = []
    best: list[tuple[float, int]] = []

    def bound() -> float:
        return best[-1][0] if len(best) == k else math.inf

    def distance_to(point: Array) -> float:
        distance = float(metric(x, point.astype(np.float64)))
        inputs.refuse_rows(np.isnan([distance]), "x", "is at a distance of NaN, by the metric")
        return distance

    def measure(node: Node) -> None:
        for index, point in zip(node.indices.tolist(), node.points, strict=True):
            distance = distance_to(point)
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
        is_opaque = type(metric) is Function  # it may not even be defined between the points
        gap = abs(x - on_plane).max().item() if is_opaque else distance_to(on_plane)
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
