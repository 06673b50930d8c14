"""How far a query and a build are from the least that any tree of this layout could take.

A query must measure every leaf whose box is nearer than its k-th neighbour. Its floor is those
blocks, at the speed of a block that is in the cache, with no walk and no sorting. A build must copy
the points once, and then move half of them at each level. Its floor is those bytes, at the speed of
a plain copy. The ratio is the floor over our time, so it is below 1.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import nearwood
from nearwood._kernels.layout import BLOCK, WIDTH

from .. import data
from ..data import Array, Source
from ..harness import Case, Options, duration, seconds

_SAMPLED, _ROUNDS = 100, 5


def cases(options: Options) -> Iterator[Case]:
    sources = {"uniform 3-D 1M": partial(data.synthetic, "uniform", 1_000_000, 3, 100_000)}
    real = data.real_sets(options.data)
    sources |= {name: partial(data.real, real[name]) for name in real if "ign" in name}
    for name, source in sources.items():
        yield Case("build", name, partial(_build, source))
        for k in (1, 10):
            yield Case(f"k={k}", name, partial(_query, source, k))


def _best(call: partial) -> float:
    return min(seconds(call) for _ in range(_ROUNDS))


def _build(source: Source) -> str:
    points = source()[0]
    ours, size = _best(partial(nearwood.KDTree, points, workers=1)), points.nbytes + 4 * len(points)
    copies = 1 + np.log2(len(points) / BLOCK) / 2
    floor = copies * _best(partial(np.copyto, np.ones(size, np.uint8), np.ones(size, np.uint8)))
    return (
        f"{duration(ours)}; {copies * size / 1e6:.0f} MB take {duration(floor)}: {floor / ours:.2f}"
    )


def _query(source: Source, k: int) -> str:
    points, x = source()
    tree, sample = nearwood.KDTree(points, workers=1), x[:: len(x) // _SAMPLED]
    ours = _best(partial(tree.query, x, k)) / len(x)
    blocks = _leaves_within(tree, sample, tree.query(sample, k).distances[:, -1])
    few = points[: 32 * BLOCK]
    one_leaf = nearwood.KDTree(few, leaf_size=len(few), workers=1)
    floor = blocks * _best(partial(one_leaf.count_radius, few, 0.0)) / (32 * len(few))
    return f"{1e9 * ours:.0f} ns; {blocks:.1f} blocks take {1e9 * floor:.0f} ns: {floor / ours:.2f}"


def _leaves_within(tree: nearwood.KDTree, x: Array, radii: Array) -> float:
    fans = tree._snapshot.segments[0].tree.fans
    boxes = fans.boxes.reshape(-1, x.shape[1], 2, WIDTH).transpose(2, 0, 3, 1)
    low, high = boxes.reshape(2, -1, x.shape[1])[:, (fans.below == 0) & (fans.ends > fans.starts)]
    gaps = (np.linalg.norm(np.clip(point, low, high) - point, axis=1) for point in x)
    return float(np.mean([(gap <= r).sum() for gap, r in zip(gaps, radii, strict=True)]))
