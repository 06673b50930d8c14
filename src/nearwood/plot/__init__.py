"""Pictures of a tree, of its searches and of its votes, drawn with Matplotlib.

Each function draws on `ax`, or on a new figure. `dims` chooses the two axes that run across and up.
The default is the first two; on a sphere it is longitude and latitude, or RA and Dec.

With more than two dimensions the picture is a slice. A search is sliced through its query, and the
other pictures through the median of the hidden axes. Cells, circles and regions are exact in that
slice, but the points are projected onto it: one that appears inside the circle may be far away on
a hidden axis.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        'nearwood.plot needs Matplotlib, from the "plot" extra: pip install ".[plot]"'
    ) from error

from .branches import diagram
from .regions import decision_regions, partition
from .searches import animate, search

__all__ = ["animate", "decision_regions", "diagram", "partition", "search"]
