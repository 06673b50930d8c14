"""Pictures of a tree, of its searches and of its votes, drawn with Matplotlib.

Each function draws on `ax`, or on a new figure. `dims` names the coordinates that run across and
up: by default the first two, and on a sphere longitude and latitude, or RA and Dec. With more than
two dimensions the picture is a slice through the cells, onto which the points are projected.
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
