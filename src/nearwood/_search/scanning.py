"""Choosing and driving the scan that takes over when the tree does not prune."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base import inputs, threads
from .._base.memory import aligned_empty
from .._base.types import Array
from .._index.segment import Segment
from .._index.static import StaticTree
from .._kernels.layout import BLOCK, LANES, RowPoints, Tree
from .._kernels.search import scan, sketches
from .._kernels.search.conditions import Condition
from .._kernels.search.packet import STATE_FLOATS, STATE_INTEGERS, Batch
from .._kernels.search.scan import serves
from .workspace import Workspace

FEWEST_AXES = 7
FEWEST_PRODUCTS = 2**18  # a smaller job is over before a trial would be
_QUERIES_PER_TRIAL = 512  # for fewer, a trial would be much of the work, so its verdict is kept
# A build keeps rows only if it expects scans, and a trial of them is slow. So that can wait.
_QUERIES_BEFORE_A_TRIAL = 256
_FEWEST_SAMPLED, _MOST_SAMPLED = 7, 255  # points, which give the centre
_CACHED_BYTES = 2**22
_GROUP_BYTES = 2**19  # of sketched queries: they stay in the cache while the points stream past
_MOST_PER_GROUP = 512
_PRODUCTS_PER_CALL = 2 * 10**10


def tree_to_read(segment: Segment, k: int) -> Tree:
    """Within a radius, a scan measures whole blocks as a walk does, so both need columns."""
    return segment.to_walk() if not k and type(segment.tree.points) is RowPoints else segment.tree


def even_work(segment: Segment, stored: int, count: int, k: int) -> int:
    """The blocks and fans that take as long as one of `count` queries' scan of `stored` points."""
    axes, blocks = segment.static.axis_count, stored / BLOCK
    # In cycles, as measured; only their proportions matter.
    scan_cost = blocks * scan.CYCLES_PER_AXIS * (axes + 18) * (1 + 2 / count)
    scan_cost += 1000 + 30 * axes + k * (200 + 2 * axes) if k else 0
    is_cached = segment.tree.points.coords.nbytes < _CACHED_BYTES
    step_cost = ((6 * scan.CYCLES_PER_AXIS + 2) * axes + 35) * (1 if is_cached else 1.4)
    return int(scan_cost / step_cost)


def is_quicker(
    segment: Segment,
    metric: Any,
    trial: Callable[..., tuple[int, int]],
    collect: Callable[..., Any],
    batch: Batch,
    count: int,
    k: int,
) -> bool:
    """Try the tree on a few queries, for little longer than scanning for them would take.

    `trial(collect, batch, turn, stop, patience)` walks the tree. With `k=0`, the search is for
    all the points within the batch's radii.
    """
    axes, stored = batch.queries.shape[1], segment.static.count
    if not serves(metric) or count * stored * axes < FEWEST_PRODUCTS or 2 * k > segment.size:
        return False
    kind, is_in_rows = (k, float(batch.radii[0])), type(segment.static.points) is RowPoints
    untried = (kind, True, _QUERIES_BEFORE_A_TRIAL) if is_in_rows and k else (None, False, 0)
    last_kind, verdict, uses = segment.remembered.get(is_quicker, untried)
    if kind != last_kind or uses < count:
        verdict, uses = _wins_trial(segment, trial, collect, batch, count, k), _QUERIES_PER_TRIAL
    segment.remembered[is_quicker] = kind, verdict, uses - count
    return verdict


def _wins_trial(
    segment: Segment,
    trial: Callable[..., tuple[int, int]],
    collect: Callable[..., Any],
    batch: Batch,
    count: int,
    k: int,
) -> bool:
    even = even_work(segment, segment.static.count, count, k)
    trials, work = min(1 + count // 4, 4 + count // 128, 16), 0
    patience = even * (min(trials, 3) if k else 3)  # past `trials * even`, the verdict is in
    counts = np.zeros(0 if k else count, np.int64)  # a trial must not add to the real ones
    collect = collect if k else lambda room, _: room.counter(counts)
    for turn in (count * (2 * at + 1) // (2 * trials) for at in range(trials)):
        work += trial(collect, batch, turn, turn + 1, patience=patience)[1]
        # A scan must measure every block that has a match, just as the tree must.
        if work - min(int(counts.sum()), work // 2) > trials * even:
            return True
    return False


def run(
    segment: Segment,
    metric: Any,
    condition: Condition,
    collect: Callable[..., Any],
    harvest: Callable[..., None] | None,
    batch: Batch,
    turns: range,
    k: int,
    workers: int,
) -> None:
    tree, sketch, count = (
        tree_to_read(segment, k),
        segment.static.derived(_sketch, workers),
        len(turns),
    )
    axes = len(sketch.centre)
    if k:  # single points are slow to pick from columns
        tree = tree._replace(points=segment.static.derived(StaticTree.in_rows))

    def step(start: int, stop: int) -> int:
        number = -(-(stop - start) // LANES)
        packets = scan.Packets(
            _empty_sketch(sketch.centre, number),
            np.zeros((number, axes, LANES)),
            np.empty((number, STATE_FLOATS)),
            np.empty((number, STATE_INTEGERS), np.int64),
        )
        collector = collect(Workspace(stop - start, is_for_scan=True), start)
        if not scan.scan(tree, metric, condition, collector, batch, sketch, packets, start, stop):
            inputs.explain_refusal(batch.queries, "x")
        if harvest:
            harvest(collector, range(start, stop))
        return stop

    # Within a radius whole blocks may have to be measured, which takes some ten times as long.
    products = (1 if k else 10) * (axes + 28) * tree.size
    most = min(_MOST_PER_GROUP, _GROUP_BYTES // (2 * axes), _PRODUCTS_PER_CALL // products)
    groups = math.ceil(count / max(min(most, 2**15 // max(k, 1)), LANES) / workers) * workers
    group = math.ceil(count / groups / LANES) * LANES
    threads.spread(step, turns.start, turns.stop, group, workers)


def _sketch(tree: StaticTree, workers: int) -> sketches.Sketch:
    sampled = min(_FEWEST_SAMPLED + tree.count // 256 * 2, _MOST_SAMPLED)
    sample = np.empty((tree.axis_count, sampled))
    sketches.sample_points(tree.points, tree.count, sample)
    sample.sort()
    centre = sample[:, sample.shape[1] // 2].copy()  # medians: an outlier would drag a mean away
    sketch = _empty_sketch(centre, -(-tree.count // BLOCK))

    def draw(first: int, stop: int) -> int:
        if type(tree.points) is not RowPoints:
            return sketches.sketch_blocks(tree.points, sketch, first, stop)
        words = np.zeros((BLOCK, sketch.directions.shape[1]), np.int32)
        return sketches.sketch_rows(tree.points.coords.T, sketch, words, first, stop)

    threads.spread(draw, 0, len(sketch.directions), 1 + 2**15 // len(centre), workers)
    lengths = sketch.lengths[: tree.count]
    longest = float(lengths.max())
    return sketch._replace(longest=longest) if longest <= 2 * lengths.min() else sketch


def _empty_sketch(centre: Array, blocks: int) -> sketches.Sketch:
    directions = aligned_empty(blocks * -(-len(centre) // 2) * BLOCK, np.int32)
    lengths, whole = np.empty(blocks * BLOCK), np.empty(blocks, np.int64)
    return sketches.Sketch(centre, directions.reshape(blocks, -1, BLOCK), lengths, whole)
