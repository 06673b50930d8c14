"""Shuffling the points into pieces, each an ordinary `KDTree` on a worker, and back again."""

from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array
from .._internal import bounding_box, size_in_bytes, tree_of_part
from ..metrics import Metric, Minkowski
from ..results import offsets_of
from ..tree import KDTree
from . import blocks
from .atlas import Atlas, Cuts
from .blocks import Lengths, Sample
from .exchange import Mail, Parcel, exchange
from .graph import Graph, Key, call
from .indexes import IndexDigest
from .reading import Survey

_NARROW_ROWS = 2**32  # below this, row numbers are stored and sent in half the bytes


class Piece:
    """A tree, and the global row of each of its points. The rows ascend, so ties break alike."""

    def __init__(self, metric: Metric, points: Array, rows: Array) -> None:
        self.tree = tree_of_part(points, metric, workers=1)  # Dask supplies the threads
        self.rows = rows  # ends with its dtype's greatest number, which stands for MISSING

    @classmethod
    def of(cls, tree: KDTree, rows: Array) -> "Piece":
        piece = cls.__new__(cls)
        piece.tree, piece.rows = tree, rows
        return piece

    def __sizeof__(self) -> int:
        return self.rows.nbytes + size_in_bytes(self.tree)

    def global_rows(self, indices: Array) -> Array:
        return self.rows.take(indices, mode="clip")


class Forest(NamedTuple):
    """The pieces, and the little that the client knows of them."""

    pieces: Any  # a persisted Dask array with a `Piece` for each block
    sizes: Array
    atlas: Atlas
    lengths: Lengths  # of the input's blocks
    sample: Sample
    sample_tree: KDTree
    index_digest: IndexDigest | None = None


def build(points: Survey, metric: Metric, size: int) -> Forest:
    """Shuffle surveyed points into pieces of about `size`, and wait until all are built."""
    lengths, sample = points.lengths, points.sample
    count = max(1, min(-(-sum(lengths) // size), len(sample.rows)))
    cuts = Cuts.of(metric.embed(sample.points, "points"), sample.rows, count)
    graph, starts = Graph(), blocks.starts_of(lengths)
    keys = points.read(graph)
    outboxes = graph.step(
        "route", ((call(_route, metric, cuts, at, starts[at]), key) for at, key in enumerate(keys))
    )
    row_type = np.uint32 if sum(lengths) < _NARROW_ROWS else np.int64
    make = call(_build, metric, sample.points[:0], np.array(starts, row_type))
    pieces = graph.persist(graph.map("piece", make, exchange(graph, outboxes, count)))

    graph = Graph()
    outlines = graph.compute(graph.map("outline", _outline, graph.include(pieces)))
    boxes, lowest_rows, sizes = map(np.array, zip(*outlines, strict=True))
    # A tree of the boxes' corners is refused if all the points are too tiny to be squared.
    KDTree(np.vstack([boxes[:, ::2], boxes[:, 1::2]]), metric=Minkowski(metric.degree), workers=1)
    atlas = Atlas.of(metric, cuts, boxes, lowest_rows)
    sample_tree = tree_of_part(sample.points, metric, None)
    return Forest(pieces, sizes, atlas, lengths, sample, sample_tree, points.index_digest)


def _route(metric: Metric, cuts: Cuts, sender: int, start: int, points: Array) -> Mail:
    dealt = cuts.deal(cuts.homes(metric.embed(points, "points"), start), points)
    return Mail(Parcel(sender, piece, contents) for piece, contents in dealt.items())


def _build(metric: Metric, no_points: Array, starts: Array, mail: Mail) -> Piece:
    offsets = offsets_of(np.array([len(rows) for rows in mail.column(0)], np.int64))
    rows = np.empty(offsets[-1] + 1, starts.dtype)
    for parcel, start, stop in zip(mail.parcels, offsets[:-1], offsets[1:], strict=True):
        np.add(parcel.contents[0], starts[parcel.sender], out=rows[start:stop])
    rows[-1] = np.iinfo(rows.dtype).max
    return Piece(metric, np.concatenate([no_points, *mail.column(1)]), rows)


def _outline(piece: Piece) -> tuple[Array, int, int]:
    return bounding_box(piece.tree), int(piece.rows[0]), len(piece.tree)


def stored_points(graph: Graph, forest: Forest) -> list[Key]:
    """The points in the blocks in which they came, from the pieces: the source may have changed."""
    return in_blocks(graph, forest, forest.sample.points[:0])


def in_blocks(graph: Graph, forest: Forest, like: Array, *by_piece: list[Key]) -> list[Key]:
    """Send the points back to their blocks, or else an array with an entry for each of them."""
    offsets, pieces = offsets_of(np.array(forest.lengths)), graph.include(forest.pieces)
    rows = enumerate(zip(pieces, *by_piece, strict=True))
    outboxes = graph.step("unpack", ((call(_unpack, offsets, at), *row) for at, row in rows))
    inboxes = exchange(graph, outboxes, len(forest.lengths))
    return graph.map("restore", call(_restore, like), inboxes)


def _unpack(offsets: Array, sender: int, piece: Piece, entries: Array | None = None) -> Mail:
    entries = piece.tree.points[piece.tree.indices] if entries is None else entries
    ends = piece.rows.searchsorted(offsets)
    runs = {block: slice(*ends[block : block + 2]) for block in np.diff(ends).nonzero()[0].tolist()}
    return Mail(
        Parcel(sender, block, (piece.rows[run] - offsets[block], entries[run].copy()))
        for block, run in runs.items()
    )


def _restore(like: Array, mail: Mail) -> Array:
    entries = np.empty((sum(map(len, mail.column(0))), *like.shape[1:]), like.dtype)
    for _, _, (rows, part) in mail.parcels:
        entries[rows] = part
    return entries
