"""The way from files to a file, which query, classify, cluster, shape and thin all take.

A searcher holds DATA, in one tree or on a cluster. The rows to answer are read here, a batch at a
time. The searcher answers for each batch's complete rows, and the command writes its lines.
"""

import contextlib
import importlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from .._base.types import Array
from . import data, keys, meanwhile, output, progress, queries, tables
from .batches import Batch
from .local import LocalSearcher
from .messages import counted, remark
from .options import Condition, Job
from .queries import FileRows, Rows, StoredRows
from .searcher import Searcher
from .space import blaming

OLD_PREFIX = "old_"  # for a column of DATA whose name a result takes
_PICTURES = (".png", ".svg", ".pdf")


@contextlib.contextmanager
def started(
    job: Job, plot: Path | None = None, endings: Sequence[str] = output.TABLES + output.SCANS
) -> Iterator["Pipeline"]:
    """Refuses what can be refused before any work."""
    output.check(job.output, endings, job.data, job.queries)
    output.check(plot, _PICTURES, job.data)
    if plot:  # a missing Matplotlib is better told now
        importlib.import_module(".pictures", __package__)
    if output.is_scan(job.output) and not job.queries and not tables.is_table(job.data):
        raise ValueError(f"{job.output} needs the points' own file, which a saved tree is not")
    with contextlib.ExitStack() as stack:
        pipeline = Pipeline(job, stack)
        try:
            yield pipeline
        except Exception:
            pipeline.check_unchanged()  # which would be the cause
            raise


class Pipeline:
    """`table` is QUERIES, if there is such a file. After `load`, `asked` has its rows."""

    searcher: Searcher
    asked: FileRows | None = None

    def __init__(self, job: Job, stack: contextlib.ExitStack) -> None:
        self._job, self._stack, self.table = job, stack, None
        given = [path for path in (job.data, job.queries) if path]
        self._stamps = {path: _stamp(path) for path in given}
        if job.queries:
            self.table = tables.open_table(job.queries, job.dialect_of_queries, "--query-")

    def load(
        self,
        label: str | None = None,
        keep: Sequence[str] = (),
        conditions: Sequence[Condition] = (),
    ) -> Searcher:
        job, table = self._job, self.table
        are_typed = {
            own: bool(table and keys.is_typed(table.schema.types[table.header.find(own.name)]))
            for own in conditions
        }
        wanted = data.Wanted(label, keep, are_typed)
        if job.scheduler:
            from . import scheduler

            self.searcher = self._stack.enter_context(scheduler.connected(job, wanted))
        else:
            self.searcher = LocalSearcher(data.load(job.data, job.source, wanted))
        if table:
            self.asked = queries.of_file(table, job, self.searcher.space, self.searcher.key_kinds)
        return self.searcher

    def rows(self, with_columns: bool = True) -> Rows:
        """Those of QUERIES, or else of DATA, which is read again only if it has to be."""
        searcher = self.searcher
        if self.asked:
            return self.asked
        if isinstance(searcher, LocalSearcher) and not (with_columns and searcher.table):
            return StoredRows(self._job.data, searcher.data)
        assert searcher.table
        return FileRows(searcher.table, searcher.reader, searcher.space)

    def each(
        self, rows: Rows, doing: str, handle: Callable[[Batch], None], least: float = 0
    ) -> None:
        """Go through the rows, in batches of at `least` so many. `doing` labels the bar."""
        job, gaps = self._job, 0
        is_read_again = isinstance(rows, FileRows) and not self.asked
        expected = self.searcher.row_count if is_read_again else rows.expected
        with (
            meanwhile.one_ahead(rows.batches(least)) as batches,
            progress.bar(doing, expected, prints=not job.output) as advance,
        ):
            for batch in batches:
                with blaming(job.queries or job.data, batch.complete_rows):
                    handle(batch)
                gaps += len(batch.rows) - len(batch.points)
                advance(len(batch.rows))
        if job.scheduler or is_read_again:
            self.check_unchanged()
        if self.asked and gaps:
            table, reader, _ = self.asked
            remark(f"{table.name}: no answer for {counted(gaps, 'row')} with {reader.gap(table)}")

    def extend(
        self,
        doing: str,
        added: Sequence[pa.Field],
        answer: Callable[[Batch], Sequence[Array]],
        prefix: str = OLD_PREFIX,
    ) -> None:
        """Write every row again, with new columns. They are null in a row that is not complete."""
        with self.rows().rewritten(self._job.output, added, prefix) as (rows, write):

            def handle(batch: Batch) -> None:
                pairs = zip(answer(batch), added, strict=True)
                new = [pa.array(cells, field.type, from_pandas=True) for cells, field in pairs]
                write([*batch.cells, *_for_all_rows(new, batch.is_complete)])

            self.each(rows, doing, handle)

    def check_unchanged(self) -> None:
        """A file that is read more than once must be the same each time."""
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise ValueError(f"{path} changed while it was being searched")


def _for_all_rows(columns: list[pa.Array], is_complete: Array) -> list[pa.Array]:
    if is_complete.all():
        return columns
    places = pa.array(np.cumsum(is_complete) - 1, mask=~is_complete)
    return [column.take(places) for column in columns]


def _stamp(path: Path) -> list[Any]:
    """The size and the time of each file of an input. A pipe has none."""
    files = [path]
    if path.is_dir():
        from .tables.parquet import files_of

        files = files_of(path)
    facts = (file.stat() for file in files if file.is_file())
    return [(own.st_size, own.st_mtime_ns) for own in facts]
