"""`nearwood classify`."""

import importlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from .._base.types import Array
from . import data, output, progress, queries, tables
from .data import Data
from .messages import counted, printable, remark
from .options import ClassifyJob
from .space import blaming

_MOST_CLASSES = 50  # in a confusion matrix that anyone could read


def run(job: ClassifyJob) -> None:
    endings = output.TABLES + (output.SCANS if job.queries else ())
    output.check(job.output, endings, job.data, job.queries)
    output.check(job.plot, (".png", ".svg", ".pdf"), job.data)
    if job.plot:  # a missing Matplotlib is better told before the work
        importlib.import_module(".pictures", __package__)
    table = queries.open_file(job.queries, job) if job.queries else None
    if table:
        output.check_size(job.output, table)
    if tables.is_table(job.data):
        require_label(job)
    loaded = data.load(job.data, job.source, label=job.label)
    if loaded.tree.values is None:
        raise ValueError(f"{job.data} has no labels; build it again with --label COLUMN")
    if table:
        _predict(job, loaded, table)
    else:
        _evaluate(job, loaded)


def require_label(job: ClassifyJob) -> None:
    if job.label is None:
        raise ValueError(f"say which column of {job.data} to predict, with --label COLUMN")


def _predict(job: ClassifyJob, loaded: Data, table: tables.Table) -> None:
    tree, space = loaded.tree, loaded.space
    assert tree.values is not None
    kind = pa.array(tree.values[tree.indices[:1]]).type
    k, placed = min(job.k, len(tree)), queries.placing(table, job, space)
    added = [pa.field("predicted", kind)]
    with output.extended(job.output, table, placed.positions, added, "query_") as (carried, write):
        for batch in queries.from_file(table, placed, job, space, carried, k):
            with blaming(table.path, batch.rows[batch.is_complete]):
                votes = tree.classify(
                    batch.points, k, weights=job.weights, workers=job.source.workers
                )
            places = pa.array(batch.is_complete.cumsum() - 1, mask=~batch.is_complete)
            write([*batch.extras, pa.array(votes, kind).take(places)])


def _evaluate(job: ClassifyJob, loaded: Data) -> None:
    tree, workers = loaded.tree, job.source.workers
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
