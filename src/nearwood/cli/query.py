"""`nearwood query`: the join of `nearwood.join`, on files."""

import contextlib
import math
from collections.abc import Callable, Iterator

import pyarrow as pa

from ..joining.lines import Layout
from ..joining.names import LEFT_PREFIX, RIGHT_PREFIX
from ..joining.terms import Terms
from . import output, pipeline
from .batches import Batch
from .messages import counted, named, remark
from .options import QueryJob
from .pipeline import Pipeline
from .queries import FileRows, Rows
from .searcher import Searcher

_OWN = list(pa.schema({"query": "int64", "rank": "int64", "index": "int64", "distance": "float64"}))

# It takes the four columns of the result, those of the queries, and those of the matched rows.
_WriteLines = Callable[[list[pa.Array], list[pa.Array], list[pa.Array]], None]


def run(job: QueryJob) -> None:
    with pipeline.started(job) as work:
        if work.table:  # a wrong name is better told before the tree is built
            work.table.header.find_all(job.keep_query, work.table.own)
        searcher = work.load(keep=job.keep, conditions=job.matching.conditions)
        terms = _terms(job, searcher)
        _check_size(job, work, terms)
        answer, unmatched = searcher.matches(work.asked, terms), 0
        keeps_gaps, keeps_unmatched = _blank_lines(job)

        def handle(batch: Batch) -> None:
            nonlocal unmatched
            layout = Layout(batch.is_complete, keeps_gaps, keeps_unmatched)
            for matches, look_up in answer(batch):
                lines = layout.lines(matches)
                ranks, indices, distances = (pa.array(own, mask=lines.nulls) for own in lines[1:4])
                index, *theirs = look_up(indices)
                ours = [column.take(lines.rows) for column in batch.cells]
                write([batch.rows[lines.rows], ranks, index, distances], ours, theirs)
                unmatched += int((matches.counts == 0).sum())

        with _writing(job, work) as (rows, write):
            work.each(rows, "Searching", handle, _fewest_rows(job, searcher))
        if unmatched:
            remark(f"{named(job.queries or job.data)}: no match for {counted(unmatched, 'row')}")


def _terms(job: QueryJob, searcher: Searcher) -> Terms:
    limit = math.inf if job.radius is None else searcher.space.distance(job.radius)
    most = searcher.count - (job.queries is None)
    if job.k and job.k > most:
        remark(f"{job.data}: a query can have only {counted(most, 'neighbour')}, not {job.k}")
    if job.matching.one_to_one:
        return Terms(1, limit, one_to_one=True)
    return Terms(job.k and min(job.k, max(most, 1)), limit)


def _blank_lines(job: QueryJob) -> tuple[bool, bool]:
    """Whether incomplete rows, and whether unmatched rows, get a line with an empty answer."""
    if job.matching.how:
        return (job.matching.how == "left",) * 2
    may_fail = bool(job.matching.conditions) or job.matching.one_to_one
    return bool(job.queries) or output.is_scan(job.output), may_fail and job.radius is None


def _fewest_rows(job: QueryJob, searcher: Searcher) -> float:
    """The least size of a batch. A condition goes through all stored keys for each one."""
    if job.scheduler:
        return 0
    if job.matching.one_to_one:
        return math.inf
    return searcher.count // 2 if job.matching.conditions else 0


def _check_size(job: QueryJob, work: Pipeline, terms: Terms) -> None:
    """Refuse a workbook that is too small for the fewest lines that the result can have."""
    is_full = job.radius is None and not job.matching.conditions and not terms.one_to_one
    if each := (terms.k if is_full else int(_blank_lines(job)[1])):
        output.check_size(job.output, work.table or work.searcher.count, each)


@contextlib.contextmanager
def _writing(job: QueryJob, work: Pipeline) -> Iterator[tuple[Rows, _WriteLines]]:
    is_scan, matched = output.is_scan(job.output), work.searcher.kept_fields
    rows = work.rows(with_columns=is_scan or bool(job.keep_query) or job.matching.how == "left")
    if is_scan:  # each line is its query's point, with all its fields
        assert isinstance(rows, FileRows)
        taken = [*_OWN, *rows.table.schema]
        added = [*_OWN, *output.renamed_fields(matched, taken, RIGHT_PREFIX, distinct=True)]
        added = [field.with_nullable(True) for field in added]
        with rows.rewritten(job.output, added, LEFT_PREFIX) as (rows, write):
            yield rows, lambda own, ours, theirs: write([*ours, *own, *theirs])
        return
    rows, asked = rows.carrying(job.keep_query)
    first = output.renamed_fields(asked, [*_OWN, *matched], LEFT_PREFIX, distinct=True)
    second = output.renamed_fields(matched, [*_OWN, *asked, *first], RIGHT_PREFIX, distinct=True)
    with output.table(job.output, pa.schema([*_OWN, *first, *second])) as write:
        yield rows, lambda own, ours, theirs: write([*own, *ours, *theirs])
