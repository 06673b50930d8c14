"""The estimators of `sklearn.neighbors`, searching with `nearwood.KDTree`."""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError(
        'nearwood.neighbors needs scikit-learn, the "sklearn" extra: pip install ".[sklearn]"'
    ) from error

from .classifiers import KNeighborsClassifier, RadiusNeighborsClassifier
from .regressors import KNeighborsRegressor, RadiusNeighborsRegressor
from .unsupervised import KNeighborsTransformer, NearestNeighbors, RadiusNeighborsTransformer

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
]
