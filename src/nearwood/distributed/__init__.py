"""Exact search in point sets larger than one machine, on Dask's arrays and scheduler."""

try:
    import dask.array  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(
        'nearwood.distributed needs the "dask" extra; in a clone, run: pip install ".[dask]"'
    ) from error

from .tree import DistributedKDTree

__all__ = ["DistributedKDTree"]
