"""What a pickle holds of the pieces and the values: arrays, trees and Dask's futures alone."""

from typing import Any

import numpy as np
from distributed import futures_of

from .._base.pickles import State
from .._internal import tree_of_part
from ..metrics import Metric
from .atlas import Atlas, Cuts
from .blocks import Sample
from .graph import Graph
from .indexes import IndexDigest
from .pieces import Forest, Piece
from .values import StoredValues


def of_forest(forest: Forest) -> State:
    atlas, pieces = forest.atlas, _at_hand(forest.pieces)
    if isinstance(pieces, list):
        pieces = [(piece.tree, piece.rows) for piece in pieces]
    return {
        "pieces": pieces,
        "sizes": forest.sizes,
        "cuts": tuple(atlas.cuts),
        "boxes": atlas.boxes[: atlas.pieces],
        "lowest_rows": atlas.lowest_rows[: atlas.pieces],
        "lengths": forest.lengths,
        "sample": tuple(forest.sample),
        "index": forest.index_digest and tuple(forest.index_digest),
    }


def forest_from(state: State, metric: Metric) -> Forest:
    pieces, sample = state["pieces"], Sample(*state["sample"])
    if isinstance(pieces, list):
        pieces = _lazy([Piece.of(tree, rows) for tree, rows in pieces])
    atlas = Atlas.of(metric, Cuts(*state["cuts"]), state["boxes"], state["lowest_rows"])
    index = state["index"] and IndexDigest(*state["index"])
    sample_tree = tree_of_part(sample.points, metric, None)
    return Forest(pieces, state["sizes"], atlas, state["lengths"], sample, sample_tree, index)


def of_values(values: StoredValues) -> State:
    return {"blocks": _at_hand(values.blocks), "lengths": values.lengths, "dtype": values.dtype}


def values_from(state: State) -> StoredValues:
    blocks = _lazy(state["blocks"]) if isinstance(state["blocks"], list) else state["blocks"]
    return StoredValues(blocks, state["lengths"], state["dtype"])


def _at_hand(persisted: Any) -> Any:
    """A list of the blocks, if they are in this process. Those on a cluster stay there."""
    if futures_of(persisted):
        return persisted
    graph = Graph()
    return graph.compute(graph.include(persisted), here=True)


def _lazy(blocks: list[Any]) -> Any:
    graph = Graph()
    return graph.array(graph.constants(blocks), ((1,) * len(blocks),), np.dtype(object))
