"""`nearwood cluster`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from .._base.types import Array
from . import output, pipeline, progress
from .batches import Batch
from .messages import counted, named, remark
from .options import Job

_MOST_DRAWN = 200_000


def run(job: Job, radius: str, min_points: int, plot: Path | None) -> None:
    with pipeline.started(job, plot) as work:
        searcher = work.load()
        r = searcher.space.distance(radius)
        output.check_size(job.output, searcher.row_count)
        with progress.bar("Clustering"):
            labels_of = searcher.clusters(r, min_points)
        clusters = noise = 0
        drawn: list[tuple[Array, Array]] = []
        share, rng = _MOST_DRAWN / searcher.count, np.random.default_rng(0)

        def answer(batch: Batch) -> list[Array]:
            nonlocal clusters, noise
            labels = labels_of(batch)
            clusters = max(clusters, int(labels.max(initial=-1)) + 1)
            noise += int((labels < 0).sum())
            if plot:
                is_drawn = rng.random(len(labels)) < share
                drawn.append((batch.given[is_drawn], labels[is_drawn]))
            return [labels]

        is_narrow = output.is_scan(job.output) and searcher.count < 2**31  # PLY has no int64
        has_gaps = searcher.count < searcher.row_count
        field = pa.field("cluster", pa.int32() if is_narrow else pa.int64(), has_gaps)
        work.extend("Writing", [field], answer)
    summary = counted(clusters, "cluster")
    if noise:
        summary += f", and {counted(noise, 'point')} in none"
    remark(f"{named(job.data)}: {summary}")
    if plot:
        from . import pictures

        points, labels = map(np.concatenate, zip(*drawn, strict=True))
        summary += f"; {len(points):,} of {searcher.count:,} points are drawn" * (share < 1)
        space = replace(searcher.space, means=None) if searcher.table else searcher.space
        pictures.clusters(points, labels, summary, space, plot)
