"""Every public name of `sklearn.neighbors`. Those that search do so with `nearwood.KDTree`."""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError(
        'nearwood.neighbors needs scikit-learn, the "sklearn" extra: pip install ".[sklearn]"'
    ) from error

from .._base import garbage

with garbage.uncollected():
    from sklearn.neighbors import (
        VALID_METRICS,
        VALID_METRICS_SPARSE,
        NearestCentroid,
        NeighborhoodComponentsAnalysis,
        sort_graph_by_row_values,
    )

    from .classifiers import KNeighborsClassifier, RadiusNeighborsClassifier
    from .density import KernelDensity
    from .graphs import kneighbors_graph, radius_neighbors_graph
    from .outliers import LocalOutlierFactor
    from .regressors import KNeighborsRegressor, RadiusNeighborsRegressor
    from .trees import BallTree, KDTree
    from .unsupervised import KNeighborsTransformer, NearestNeighbors, RadiusNeighborsTransformer

__all__ = [
    "VALID_METRICS",
    "VALID_METRICS_SPARSE",
    "BallTree",
    "KDTree",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "KernelDensity",
    "LocalOutlierFactor",
    "NearestCentroid",
    "NearestNeighbors",
    "NeighborhoodComponentsAnalysis",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
    "sort_graph_by_row_values",
]
