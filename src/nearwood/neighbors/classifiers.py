"""Classifying by the neighbours' vote."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import sklearn.neighbors
from sklearn.exceptions import DataConversionWarning

from .._base import memory
from .._base.pickles import exported_by
from .._base.types import Array
from .._learn import voting
from .._learn.ballots import Ballots, with_extra
from . import class_weights, majorities
from .predictors import KPredictor, Predictor, RadiusPredictor

Weights = str | Callable[[Any], Any] | None


class Classifier(Predictor):
    """A predictor of labels. Each column of `y` is an output, with a vote of its own."""

    # A model that release 0.1.0 pickled has neither.
    class_weight: Any = None
    _class_weights: list[Array] | None = None

    @property
    def _y(self) -> Array:
        """Each row's class number, under the name that code written for scikit-learn's reads."""
        columns = [codes for _, codes in self._outputs]
        return np.stack(columns, axis=1) if self.outputs_2d_ else columns[0]

    def _current_outputs(self) -> list[tuple[Array, Array]]:
        """`_outputs`, with the labels in `classes_`: programs assign it to rename the classes."""
        all_labels, outputs = self.classes_ if self.outputs_2d_ else [self.classes_], []
        for labels, (fitted, codes) in zip(all_labels, self._outputs, strict=True):
            if len(labels) < len(fitted):
                raise ValueError(f"classes_ has {len(labels)} labels for {len(fitted)} classes")
            outputs.append((np.asarray(labels), codes))
        return outputs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Store the training set.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), optional
            How many copies of itself each row counts as in a prediction. Weights that average
            less than 1, zeros aside, are scaled up to average 1.

        Returns
        -------
        self

        Examples
        --------
        >>> KNeighborsClassifier(1).fit([[0], [9]], ["b", "a"]).classes_
        array(['a', 'b'], dtype='<U1')
        """
        X, y, made = self._training_set(X, y, sample_weight)
        if y.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected; use y.ravel()"
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        self._outputs = [_encode(column) for column in y.reshape(len(y), -1).T]
        self.outputs_2d_ = len(self._outputs) > 1
        self.classes_ = self._one_or_all([classes for classes, _ in self._outputs])
        self._class_weights = class_weights.of(self.class_weight, self._outputs, self._copies)
        self._choose_outlier_labels()
        self._store(X, made)
        return self

    def predict(self, X: Any) -> Array:
        """Predict each row's class. The lowest class wins a tie.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            With None, each training row is predicted from the others.

        Returns
        -------
        array of shape (n_queries,) or (n_queries, n_outputs)

        Examples
        --------
        >>> KNeighborsClassifier(1).fit([[0], [9]], [3, 7]).predict([[8]])
        array([7])
        """
        return self._elected(self._batch(X))

    def predict_proba(self, X: Any) -> Any:
        """Give each class's share of the vote, in the order of `classes_`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            With None, each training row is predicted from the others.

        Returns
        -------
        array of shape (n_queries, n_classes), or a list of them for several outputs

        Examples
        --------
        >>> KNeighborsClassifier(2).fit([[0], [9]], [3, 7]).predict_proba([[8]])
        array([[0.5, 0.5]])
        """
        X, tables = self._batch(X), []
        count = self._row_count(X)
        for classes, _ in self._current_outputs():
            what = f"probabilities of {len(classes):,} classes for {count:,} rows"
            memory.require(8 * len(classes) * count, what, "ask in smaller batches")
            tables.append(np.zeros((count, len(classes))))
        self._in_runs(functools.partial(self._fill_shares, tables), X)
        return self._one_or_all(tables)

    def _fill_shares(self, tables: list[Array], X: Any, rows: slice) -> None:
        ballots, is_outlier = self._poll(X)
        for output, (classes, codes) in enumerate(self._current_outputs()):
            table, votes = tables[output][rows], codes.take(ballots.indices)
            weights = self._vote_weights(output, ballots, votes)
            voting.fill_shares(table, ballots.offsets, votes, weights)
            if is_outlier.any():
                table[is_outlier] = classes == self._outlier_label(output, is_outlier)

    def _elected(self, X: Any) -> Array:
        return np.concatenate(self._in_runs(self._winners, X))

    def _winners(self, X: Any, _rows: slice) -> Array:
        ballots, is_outlier = self._poll(X)
        columns = []
        for output, (classes, codes) in enumerate(self._current_outputs()):
            votes = codes.take(ballots.indices)
            winners = voting.vote(
                ballots.offsets,
                votes,
                len(classes),
                self._vote_weights(output, ballots, votes),
                ties_to_lowest=True,
                workers=self._workers(),
            )
            if is_outlier.any():
                classes = with_extra(classes, self._outlier_label(output, is_outlier))
            columns.append(classes.take(winners))  # `NOBODY` is -1, so it takes that label
        return np.stack(columns, axis=1) if self.outputs_2d_ else columns[0]

    def _poll(self, X: Any) -> tuple[Ballots, Array]:
        ballots = self._ballots(X)
        return ballots, ballots.offsets[1:] == ballots.offsets[:-1]

    def _vote_weights(self, output: int, ballots: Ballots, votes: Array) -> Array | None:
        if self._class_weights is None:
            return ballots.weights
        return class_weights.applied(self._class_weights[output].take(votes), ballots)

    def _one_or_all(self, by_output: list[Array]) -> Any:
        return by_output if self.outputs_2d_ else by_output[0]

    def _choose_outlier_labels(self) -> None:
        """Settle what a query gets if nobody votes."""

    def _outlier_label(self, output: int, is_outlier: Array) -> Array:
        """The label for a query with no votes, as an array of one."""
        raise ValueError(  # in scikit-learn's words, which programs match
            "All neighbors of some sample is getting zero weights. Please modify 'weights' to "
            "avoid this case if you are using a user-defined function. The first is row "
            f"{is_outlier.argmax()} of X."
        )


@exported_by("nearwood.neighbors")
class KNeighborsClassifier(Classifier, KPredictor, sklearn.neighbors.KNeighborsClassifier):
    """Classify by the vote of the k nearest training rows.

    Parameters
    ----------
    n_neighbors : int
    weights : {"uniform", "distance"}, callable or None
        With "distance" a vote counts 1 / distance, and neighbours at distance 0 share all the
        weight. A function maps an array of distances to weights of the same shape.
    class_weight : "balanced", dict, a list of dicts for several outputs, or None
        What the votes for each class are multiplied by; the neighbours stay the same. A class that
        the dict leaves out has 1. With "balanced", all classes have the same total weight.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        See `NearestNeighbors`.

    Attributes
    ----------
    classes_ : array, or a list of them for several outputs
    outputs_2d_ : bool
        Whether there are several outputs. `NearestNeighbors` lists the other attributes.

    Examples
    --------
    >>> KNeighborsClassifier(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"]).predict([[1.2]])
    array(['a'], dtype='<U1')
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Any = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.class_weight = class_weight

    def _elected(self, X: Any) -> Array:
        (classes, codes), *more_outputs = self._current_outputs()
        has_weights = self._copies is not None or self._class_weights is not None
        if more_outputs or has_weights or self.weights != "uniform" or not self._is_on_tree(X):
            return super()._elected(X)
        k, workers = self._k(X), self._workers()
        early = functools.partial(majorities.early_winners, self._search, codes, k, workers)
        if not majorities.would_pay(early, X, k):
            return super()._elected(X)
        winners = np.concatenate(self._in_runs(lambda part, _: early(part), X))
        labels, still_open = classes.take(winners), np.flatnonzero(winners == voting.NOBODY)
        if len(still_open):
            labels[still_open] = super()._elected(X[still_open])
        return labels


@exported_by("nearwood.neighbors")
class RadiusNeighborsClassifier(
    Classifier, RadiusPredictor, sklearn.neighbors.RadiusNeighborsClassifier
):
    """Classify by the vote of the training rows within a radius.

    Parameters
    ----------
    radius : float
    weights : {"uniform", "distance"}, callable or None
        As for `KNeighborsClassifier`, but a function gets an object array of arrays.
    outlier_label : label, one label for each output, "most_frequent" or None
        The prediction for a row with no neighbour. With None, such a row is an error.
        "most_frequent" goes by sample weights, and by `class_weight` if that is a dict.
    class_weight : "balanced", dict, a list of dicts for several outputs, or None
        As for `KNeighborsClassifier`.
    algorithm, leaf_size, p, metric, metric_params, n_jobs
        See `NearestNeighbors`.

    Attributes
    ----------
    outlier_label_ : list or None
        The label for each output. `KNeighborsClassifier` lists the other attributes.

    Examples
    --------
    >>> model = RadiusNeighborsClassifier(2, outlier_label=-1).fit([[0], [9]], [3, 7])
    >>> model.predict([[8], [5]])
    array([ 7, -1])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **sklearn.neighbors.RadiusNeighborsClassifier._parameter_constraints,  # noqa: SLF001
        "outlier_label": "no_validation",  # `fit` compares it with the labels
    }

    def __init__(
        self,
        radius: float = 1.0,
        *,
        weights: Weights = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = 2,
        metric: Any = "minkowski",
        outlier_label: Any = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Any = None,
    ) -> None:
        super().__init__(
            radius,
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            outlier_label=outlier_label,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.class_weight = class_weight

    def predict(self, X: Any) -> Array:
        """Predict each row's class, or `outlier_label`. The lowest class wins a tie.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), or None
            With None, each training row is predicted from the others.

        Returns
        -------
        array of shape (n_queries,) or (n_queries, n_outputs)

        Examples
        --------
        >>> RadiusNeighborsClassifier(2).fit([[0], [9]], [3, 7]).predict([[8]])
        array([7])
        """
        if type(self).predict_proba is Classifier.predict_proba:
            return super().predict(X)
        # scikit-learn's method follows a subclass's own probabilities.
        labels: Array = sklearn.neighbors.RadiusNeighborsClassifier.predict(self, X)
        return labels

    def _choose_outlier_labels(self) -> None:
        given, outputs = self.outlier_label, self._outputs
        self.outlier_label_: list[Any] | None = None
        if isinstance(given, str) and given == "most_frequent":
            self.outlier_label_ = [self._most_frequent(output) for output in range(len(outputs))]
        elif given is not None:
            labels = [given] * len(outputs) if np.isscalar(given) else list(given)
            if len(labels) != len(outputs):
                raise ValueError(
                    f"outlier_label has {len(labels)} labels for {len(outputs)} outputs"
                )
            for label, (classes, _) in zip(labels, outputs, strict=True):
                is_text = isinstance(classes[0], str | bytes)
                fits = classes.dtype.kind == "O" or isinstance(label, str | bytes) == is_text
                if not (np.isscalar(label) and fits):
                    kind = "a string" if is_text else "a number"
                    raise TypeError(f"outlier_label must be {kind} as in y, not {label!r:.60}")
            self.outlier_label_ = labels

    def _most_frequent(self, output: int) -> Any:
        """The class with the most weight. "balanced" is ignored, as it would make them all tie."""
        classes, codes = self._outputs[output]
        totals = np.bincount(codes, self._copies)
        if self._class_weights is not None and self.class_weight != "balanced":
            totals = totals * self._class_weights[output]
        return classes[totals.argmax()]

    def _outlier_label(self, output: int, is_outlier: Array) -> Array:
        if self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for {is_outlier.sum():,} rows of X, first for row "
                f"{is_outlier.argmax()}; use a larger radius, or give them a class with "
                "outlier_label"
            )
        label = np.array([self.outlier_label_[output]])
        if not (self._current_outputs()[output][0] == label).any():
            message = f"Outlier label {label[0]} is not in training classes"
            warnings.warn(f"{message}, so outliers get probabilities of 0", stacklevel=2)
        return label


def _encode(labels: Array) -> tuple[Array, Array]:
    """The sorted classes and each row's code."""
    classes, codes = voting.encode(labels)
    is_mixed = classes.dtype.kind == "O" and not all(isinstance(name, str) for name in classes)
    if is_mixed or (classes.dtype.kind == "f" and (classes % 1).any()):
        kind = "unknown" if is_mixed else "continuous"
        raise ValueError(
            f"Unknown label type: {kind}. y must be all strings or all whole numbers, with none "
            "missing; for a continuous target, use a regressor"
        )
    return classes, codes
