"""One query, asked by the user's compiled code. It is checked, embedded and given to the traversal.

`answer` gets the tree behind a pointer, so its callers are the same for every kind of tree.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, types

from .._base.types import MAX_COORDINATE, MISSING, Array
from .collect.candidates import candidates_in, room_for_candidates
from .collect.nearest import Nearest
from .collect.nearest_k import NearestK
from .collect.within import ENTRY, Output, Within, write_matches
from .compiler.addresses import unpacked
from .compiler.jit import inline, kernel
from .compiler.raw import borrow, floats_at, give_back, read_only_table, table
from .embedding import Embedding, embed
from .layout import BLOCK, LANES, Tree
from .lists import sort_rows
from .search.conditions import Condition
from .search.distances import Metric
from .search.packet import Batch
from .search.traverse import STACK_ROOM, Scratch, search
from .simd import maximum, minimum, splat, stack_array, store

NEAREST, COUNT, LIST, SORTED_LIST = range(4)  # jobs
# Refusals:
WRONG_LENGTH, NOT_FINITE, TOO_LARGE, ROUNDED, NOT_EMBEDDED = range(-5, 0)
BAD_K, BAD_RADIUS, NO_MEMORY = range(-8, -5)

_ON_THE_STACK = 4096  # floats

_FLOATS, _INTEGERS = types.float64[::1], types.int64[::1]
# What `answer` takes after the pointer:
ARGUMENTS = types.int64, _FLOATS, types.int64, types.float64, _FLOATS, _INTEGERS

_search, _write_matches = search.dispatcher, write_matches.dispatcher


class Held(NamedTuple):
    tree: Tree
    metric: Metric
    condition: Condition
    embedding: Embedding
    dimensions: int


@kernel
def answer(
    pointer: Any, job: int, x: Array, k: int, radius: float, distances: Array, indices: Array
) -> int:
    """Returns the number of matches, or a refusal. A list is written only if it fits."""
    held = unpacked(pointer)
    refusal = _refusal(held, x, k, radius)
    if refusal:
        return refusal
    size = 3 * (len(indices) + BLOCK) if job >= LIST else 0
    if k > 1:
        words, floats = room_for_candidates(1, _kept(held.tree, k))
        size = floats + words // 2
    size += (LANES + 1) * len(held.tree.points.coords)
    stack = stack_array(_ON_THE_STACK, np.float64)
    address = borrow(stack, size + 8)
    if not address:
        return NO_MEMORY
    memory = floats_at(int64(address) + 63 & -64, size)
    found = _answer(held, job, x, k, radius, memory, distances, indices)
    give_back(stack, address)
    return found


@inline
def _kept(tree: Tree, k: int) -> int:
    return maximum(minimum(k, tree.size), 1)


@inline
def _answer(
    held: Held,
    job: int,
    x: Array,
    k: int,
    radius: float,
    memory: Array,
    distances: Array,
    indices: Array,
) -> int:
    tree, metric, capacity = held.tree, held.metric, len(indices)
    axes = len(tree.points.coords)
    lanes, memory = memory[: LANES * axes], memory[LANES * axes :]
    point, memory = memory[len(memory) - axes :], memory[: len(memory) - axes]
    for at in range(0, len(lanes), LANES):  # idle ones are measured too, slowly if subnormal
        store(lanes, at, splat(0.0, LANES))
    if not embed(held.embedding, x, point):
        return NOT_EMBEDDED
    radii, integers = stack_array(1, np.float64), stack_array(LANES, np.int64)
    radii[0] = radius
    batch = Batch(read_only_table(point, 1, axes), stack_array(1, np.int32)[:0], radii)
    stacks = stack_array(STACK_ROOM, np.int32), stack_array(STACK_ROOM, np.float64)
    rest = batch, Scratch(table(lanes, axes, LANES), stacks[0], stacks[1]), 0, 1, MISSING

    if job == NEAREST:
        rows = table(distances, 1, k), table(indices, 1, k), 1.0, False
        if k == 1:
            one = Nearest(*rows, stack_array(LANES, np.float64), integers)
            _search(tree, metric, held.condition, one, *rest)
        else:
            words, floats = room_for_candidates(1, _kept(tree, k))
            words_room = memory[floats : floats + words // 2].view(np.int32)
            several = NearestK(*rows, candidates_in(words_room, memory, 1, _kept(tree, k)))
            _search(tree, metric, held.condition, several, *rest)
        return k

    # No entry of the log is without a match, so it has room if the list does.
    log = memory[: 2 * (capacity + 1) if job != COUNT else 0].view(ENTRY)
    offsets, logged = stack_array(2, np.int64), stack_array(1, np.int64)
    offsets[0] = offsets[1] = logged[0] = at = 0
    _search(tree, metric, held.condition, Within(offsets[1:], integers, log, logged), *rest)
    if job != COUNT and offsets[1] <= capacity:
        out, log = Output(offsets[:1], offsets[1:], indices, distances), log[: logged[0]]
        while at < len(log):
            at = _write_matches(tree, metric, batch, table(lanes, axes, 1), log, out, at)
        if job == SORTED_LIST:
            offsets[0], size = 0, capacity + BLOCK
            spare = memory[2 * size : 3 * size].view(np.int64)
            sort_rows(offsets, distances, indices, table(memory, 2, size), spare, 0, 1)
    return offsets[1]


@inline
def _refusal(held: Held, x: Array, k: int, radius: float) -> int:
    if len(x) != held.dimensions:
        return WRONG_LENGTH
    for axis in range(len(x)):
        if not abs(x[axis]) <= MAX_COORDINATE:
            return TOO_LARGE if abs(x[axis]) < np.inf else NOT_FINITE
    return BAD_K if k < 1 else 0 if radius >= 0 else BAD_RADIUS
