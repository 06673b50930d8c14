"""`nearwood thin`."""

from . import output, pipeline, progress
from .batches import Batch
from .messages import named, remark
from .options import Job


def run(job: Job, spacing: str | None, count: int | None) -> None:
    if (spacing is None) == (count is None):
        raise ValueError("give either --spacing S, to keep rows more than S apart, or --count N")
    with pipeline.started(job) as work:
        searcher, kept = work.load(), 0
        with progress.bar("Choosing"):
            if spacing is not None:
                marks_of = searcher.spaced(searcher.space.distance(spacing, "--spacing"))
            elif count:
                output.check_size(job.output, min(count, searcher.count))
                marks_of = searcher.farthest(min(count, searcher.count))

        def handle(batch: Batch) -> None:
            nonlocal kept
            places = batch.is_complete.nonzero()[0][marks_of(batch)]
            write([column.take(places) for column in batch.cells])
            kept += len(places)

        with work.rows().rewritten(job.output, [], pipeline.OLD_PREFIX) as (rows, write):
            work.each(rows, "Writing", handle)
    remark(f"{named(job.data)}: kept {kept:,} of {searcher.count:,} points")
