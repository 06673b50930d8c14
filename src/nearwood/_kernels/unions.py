"""Sets that only ever merge, and that threads share without a lock.

`parents[member]` is a lower member of the same set, or the member itself if it is the lowest: the
set's *root*. A negative entry belongs to no set. Only the link from one root to another has to be
atomic. Any other write is a shortcut within a set, so it does no harm if a thread loses one.
Jaiganesh and Burtscher, "A high-performance connected components implementation for GPUs" (2018).
"""

from numba import int64

from .._base.types import Array
from .compiler.jit import inline, kernel
from .simd import maximum, minimum, rarely
from .simd.atomics import compare_and_swap


@inline
def root_of(parents: Array, member: int) -> int:
    """Also halves the way there."""
    parent = int64(parents[member])
    while rarely(parents[parent] != parent):
        above = int64(parents[parent])
        parents[member] = above
        member, parent = above, int64(parents[above])
    return parent


@inline
def unite(parents: Array, root: int, member: int) -> int:
    """Merge the set of which `root` is or was the root with that of `member`. Returns the root."""
    other = root_of(parents, member)
    while root != other:
        low, high = minimum(root, other), maximum(root, other)
        if compare_and_swap(parents, high, high, low):
            return low
        root, other = root_of(parents, root), root_of(parents, other)
    return root


@kernel
def unite_pairs(parents: Array, first: Array, second: Array) -> None:
    for at in range(len(first)):
        unite(parents, root_of(parents, first[at]), second[at])


@kernel
def write_roots(parents: Array, ids: Array, labels: Array, start: int, stop: int) -> int:
    """Set `labels[ids[member]]` to each member's root, or to -1."""
    for member in range(start, stop):
        labels[ids[member]] = root_of(parents, member) if parents[member] >= 0 else -1
    return stop


@kernel
def number_roots(labels: Array, numbers: Array, start: int, stop: int) -> int:
    """Replace the roots in `labels` by numbers, which are given out as the roots first appear.

    `numbers[root]` is 0, or else 1 more than its number. The last entry counts those given out.
    """
    last = len(numbers) - 1
    for at in range(start, stop):
        root = labels[at]
        if root >= 0:
            if not numbers[root]:
                numbers[last] += 1
                numbers[root] = numbers[last]
            labels[at] = numbers[root] - 1
    return stop
