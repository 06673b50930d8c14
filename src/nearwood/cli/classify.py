"""`nearwood classify`."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

import nearwood

from .._base.types import Array
from ..joining.names import LEFT_PREFIX
from . import output, pipeline, progress, tables
from .local import LocalSearcher
from .messages import counted, printable, remark
from .options import ClassifyJob

_MOST_CLASSES = 50  # in a confusion matrix that anyone could read


def run(job: ClassifyJob) -> None:
    endings = output.TABLES + (output.SCANS if job.queries else ())
    with pipeline.started(job, job.plot, endings) as work:
        if work.table:
            output.check_size(job.output, work.table)
        if job.label is None and tables.is_table(job.data):
            raise ValueError(f"say which column of {job.data} to predict, with --label COLUMN")
        searcher = work.load(job.label)
        if searcher.space.label is None:
            raise ValueError(f"{job.data} has no labels; build it again with --label COLUMN")
        if work.asked:
            votes, kind = searcher.votes(work.asked, min(job.k, searcher.count), job.weights)
            added = [pa.field("predicted", kind)]
            work.extend("Searching", added, lambda batch: [votes(batch)], LEFT_PREFIX)
        else:
            assert isinstance(searcher, LocalSearcher)
            _evaluate(job, searcher.tree)


def _evaluate(job: ClassifyJob, tree: "nearwood.KDTree") -> None:
    workers = job.source.workers
    if len(tree) < 2:
        raise ValueError(f"{job.data} has one row, and leaving one out needs two or more")
    with progress.bar("Leaving each row out"):
        scores = tree.score_k(min(job.k, len(tree) - 1), weights=job.weights, workers=workers)
        best = int(scores.argmax()) + 1
        assert tree.values is not None
        class_count = len(set(tree.values[:].tolist()))
        matrix = None
        if class_count <= _MOST_CLASSES:
            classes, counts = tree.confusion(best, weights=job.weights, workers=workers)
            order = classes.argsort()
            matrix = [printable(str(name)) for name in classes[order]], counts[order][:, order]
    ks = np.arange(1, len(scores) + 1)
    if job.output:
        with output.table(job.output, pa.schema({"k": "int64", "accuracy": "float64"})) as write:
            write([ks, scores])

    print(f"Leave-one-out accuracy on {counted(len(tree), 'row')}\n")
    _print_grid([["k", "accuracy"], *([str(k), f"{scores[k - 1]:.4f}"] for k in ks)], str.rjust)
    right = round(scores[best - 1] * len(tree))
    print(f"\nBest: k = {best}, accuracy {scores[best - 1]:.2%} ({right:,} of {len(tree):,})")
    if job.plot:
        from . import pictures

        pictures.scores(scores, best, matrix, job.plot)
    if matrix is None:
        remark(f"{class_count:,} classes are too many for a confusion matrix; is this the label?")
    else:
        _print_confusion(*matrix, best)


def _print_confusion(names: list[str], counts: Array, k: int) -> None:
    rows = [[name, *map(str, row)] for name, row in zip(names, counts, strict=True)]
    print(f"\nConfusion matrix at k = {k} (rows: true, columns: predicted)\n")
    _print_grid([["", *names], *rows], str.ljust)


def _print_grid(rows: list[list[str]], justify_first: Callable[[str, int], str]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        print(justify_first(first, widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")
