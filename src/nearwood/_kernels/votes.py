"""Counting the votes of lists of neighbours."""

from .._base.types import Array
from .compiler.jit import kernel


@kernel
def vote(
    offsets: Array,
    classes: Array,
    weights: Array,
    ties_to_lowest: bool,
    tally: Array,
    priority: Array,
    winners: Array,
    leaders: Array,
) -> None:
    """Find the class with the most weight in each row of a flat list, or -1 if nobody votes.

    A class of -1 does not vote. `weights` is empty for equal ones, and none is negative. `leaders`,
    unless empty, gets the winner after each vote. `tally` and `priority` hold a zero a class.
    """
    for row in range(len(winners)):
        winner = -1
        for at in range(offsets[row], offsets[row + 1]):
            chosen = classes[at]
            if chosen >= 0:
                tally[chosen] += weights[at] if len(weights) else 1.0
                if priority[chosen] == 0:
                    priority[chosen] = -1 - (chosen if ties_to_lowest else at)
                if winner < 0 or (tally[chosen], priority[chosen]) > (
                    tally[winner],
                    priority[winner],
                ):
                    winner = chosen
            if len(leaders):
                leaders[at] = winner
        winners[row] = winner
        for at in range(offsets[row], offsets[row + 1]):
            if classes[at] >= 0:
                tally[classes[at]], priority[classes[at]] = 0.0, 0
