"""The estimators where other code expects scikit-learn's; class weights; outliers; graphs."""

import numpy as np
import oracle
import pandas as pd
import pytest
import sklearn.neighbors as original
from imblearn import over_sampling, under_sampling
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist
from sklearn.metrics import average_precision_score
from sklearn.utils.class_weight import compute_class_weight

from nearwood import neighbors

CLASSIFIERS = {"KNeighborsClassifier": {}, "RadiusNeighborsClassifier": {"radius": 0.4}}


@pytest.fixture
def X(rng):
    return rng.random((150, 3))


@pytest.fixture
def x(rng):
    return rng.random((40, 3))


@pytest.fixture
def y(X, rng):
    return np.digitize(X[:, 0] + rng.normal(0, 0.2, len(X)), [0.65, 0.9])


SEEDED = {"random_state": 0}
SAMPLERS = [
    (over_sampling.SMOTE, "k_neighbors", "NearestNeighbors", 6, SEEDED),
    (over_sampling.BorderlineSMOTE, "m_neighbors", "NearestNeighbors", 11, SEEDED),
    (over_sampling.SVMSMOTE, "k_neighbors", "NearestNeighbors", 6, SEEDED),
    (over_sampling.ADASYN, "n_neighbors", "NearestNeighbors", 6, SEEDED),
    (under_sampling.NearMiss, "n_neighbors", "NearestNeighbors", 3, {}),
    (under_sampling.EditedNearestNeighbours, "n_neighbors", "NearestNeighbors", 4, {}),
    (under_sampling.RepeatedEditedNearestNeighbours, "n_neighbors", "NearestNeighbors", 4, {}),
    (under_sampling.AllKNN, "n_neighbors", "NearestNeighbors", 4, {}),
    (under_sampling.CondensedNearestNeighbour, "n_neighbors", "KNeighborsClassifier", 1, SEEDED),
    (under_sampling.OneSidedSelection, "n_neighbors", "KNeighborsClassifier", 1, SEEDED),
    (under_sampling.NeighbourhoodCleaningRule, "n_neighbors", "NearestNeighbors", 4, {}),
]


@pytest.mark.parametrize(("sampler", "key", "name", "k", "options"), SAMPLERS)
def test_imbalanced_learn_draws_the_same_rows(sampler, key, name, k, options, X, y):
    ours, theirs = (
        sampler(**{key: getattr(module, name)(n_neighbors=k)}, **options).fit_resample(X, y)
        for module in (neighbors, original)
    )
    assert len(theirs[1]) != len(y)
    np.testing.assert_equal(ours, theirs)


@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize(
    ("name", "size"), [("kneighbors_graph", 3), ("radius_neighbors_graph", 0.2)]
)
def test_graph_functions_take_points_or_either_estimator(name, size, mode, include_self, X):
    options = {"mode": mode, "include_self": include_self, "p": 1}
    expected = getattr(original, name)(X, size, **options)
    fitted = [module.NearestNeighbors(p=1).fit(X) for module in (neighbors, original)]
    for module, given in [(neighbors, X), (original, fitted[0]), *((neighbors, f) for f in fitted)]:
        graph = getattr(module, name)(given, size, **options)
        assert type(graph) is type(expected)
        assert_allclose(graph.toarray(), expected.toarray())


@pytest.mark.parametrize("maker", [neighbors, original])
@pytest.mark.parametrize("taker", [neighbors, original])
@pytest.mark.parametrize("name", ["NearestNeighbors", "KDTree", "BallTree"])
def test_a_tree_or_an_estimator_stands_in_for_its_points(maker, taker, name, X, x):
    kind = getattr(maker, name)
    given = kind(p=1).fit(X) if name == "NearestNeighbors" else kind(X, p=1)
    found = taker.NearestNeighbors(p=1).fit(given).kneighbors(x)
    oracle.assert_same(found, oracle.nearest(oracle.norms(x, X, 1), 5))


def test_a_predictor_fitted_from_a_tree_keeps_that_trees_metric(X, y, x):
    model = neighbors.KNeighborsClassifier().fit(neighbors.KDTree(X, p=1), y)
    assert_array_equal(model.predict(x), original.KNeighborsClassifier(p=1).fit(X, y).predict(x))
    assert_array_equal(model._y, y)


# Stretched metrics


@pytest.mark.parametrize("metric", ["mahalanobis", "canberra"])
def test_few_rows_and_few_neighbours(metric, X, y):
    params = {"V": np.cov(X.T)} if metric == "mahalanobis" else None
    ours, theirs = (
        module.KNeighborsClassifier(2, metric=metric, metric_params=params).fit(X[:8], y[:8])
        for module in (neighbors, original)
    )
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
@pytest.mark.parametrize(
    ("metric", "params"),
    [("seuclidean", {"V": np.array([3, 0.7, 5])}), ("mahalanobis", {"VI": np.eye(3) + 0.3})],
)
def test_stretched_metrics_lose_nothing_to_an_offset(metric, params, dtype, X, x):
    X, x = ((1e4 * rows + [1.7e15, 0, -5e9]).astype(dtype) for rows in (X, x))
    finder = neighbors.NearestNeighbors(metric=metric, metric_params=params).fit(X)
    distances, indices = oracle.nearest(cdist(x, X, metric, **params), 5)
    assert_array_equal(finder.kneighbors(x)[1], indices)
    assert_allclose(finder.kneighbors(x)[0], distances, rtol=1e-12)
    assert_array_equal(finder._fit_X, X)


# Class weights


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("class_weight", ["balanced", {"b": 2.5, "c": 7.1}])
def test_class_weights_multiply_the_votes(name, weights, class_weight, X, y, x):
    labels, options = np.array(list("abc"))[y], {"weights": weights, **CLASSIFIERS[name]}
    ours = getattr(neighbors, name)(class_weight=class_weight, **options).fit(X, labels)
    plain = getattr(original, name)(**options).fit(X, labels)
    votes = plain.predict_proba(x) * compute_class_weight(
        class_weight, classes=plain.classes_, y=labels
    )
    assert_allclose(ours.predict_proba(x), votes / votes.sum(axis=1, keepdims=True))
    assert_array_equal(ours.predict(x), plain.classes_[votes.argmax(axis=1)])
    assert (ours.predict(x) != plain.predict(x)).any()


def test_balanced_votes_rank_a_rare_class_better_than_balanced_copies(rng):
    y = rng.random(8000) < 0.03
    X = rng.normal(size=(8000, 3)) + 1.5 * y[:, None]
    models = [
        neighbors.KNeighborsClassifier(15, class_weight="balanced").fit(X[::2], y[::2]),
        neighbors.KNeighborsClassifier(15).fit(X[::2], y[::2], np.where(y[::2], 16, 0.52)),
    ]
    votes, copies = (
        average_precision_score(y[1::2], model.predict_proba(X[1::2])[:, 1]) for model in models
    )
    assert votes > copies + 0.05


def test_balanced_classes_count_copies(X, y, x, rng):
    copies, model = (
        rng.integers(4, size=len(X)),
        neighbors.KNeighborsClassifier(class_weight="balanced"),
    )
    expected = model.fit(X.repeat(copies, axis=0), y.repeat(copies)).predict_proba(x)
    assert_allclose(model.fit(X, y, copies).predict_proba(x), expected)
    assert not model.fit(X, y, y < 2).predict_proba(x)[:, 2].any()


def test_each_output_has_its_own_class_weights(X, y, x):
    tables, outputs = [{0: 3}, {1: 5}], np.column_stack([y, y[::-1]])
    found = neighbors.KNeighborsClassifier(class_weight=tables).fit(X, outputs).predict_proba(x)
    for shares, table, labels in zip(found, tables, outputs.T, strict=True):
        alone = neighbors.KNeighborsClassifier(class_weight=table).fit(X, labels)
        assert_array_equal(shares, alone.predict_proba(x))


def test_classes_of_no_weight_vote_only_when_alone():
    model = neighbors.KNeighborsClassifier(3, class_weight={0: 0, 1: 0, 2: 1, "absent": 4})
    model.fit([[0], [1], [2], [3]], [0, 1, 1, 2])
    assert_allclose(model.predict_proba([[0], [2]]), [[1 / 3, 2 / 3, 0], [0, 0, 1]])


@pytest.mark.parametrize(("class_weight", "label"), [("balanced", 1), ({0: 9}, 0)])
def test_the_most_frequent_class_under_class_weights(class_weight, label):
    model = neighbors.RadiusNeighborsClassifier(
        outlier_label="most_frequent", class_weight=class_weight
    )
    assert model.fit([[0], [1], [2]], [0, 1, 1]).predict([[9]]) == label


@pytest.mark.parametrize("given", ["equal", [1, 2], [{}, {}], {0: -1}, {0: np.nan}, {"0": 2}])
def test_bad_class_weights(given):
    with pytest.raises(ValueError, match="class_weight"):
        neighbors.KNeighborsClassifier(class_weight=given).fit([[0], [1]], [0, 1])


# Outliers


@pytest.mark.parametrize("options", [{}, {"p": 1, "contamination": 0.1}, {"metric": "canberra"}])
def test_outlier_factors(options, X, x):
    ours, theirs = (module.LocalOutlierFactor(**options) for module in (neighbors, original))
    assert_array_equal(ours.fit_predict(X**3), theirs.fit_predict(X**3))
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_, rtol=1e-12)
    ours, theirs = (each.set_params(novelty=True).fit(X) for each in (ours, theirs))
    assert_allclose(ours.decision_function(2 * x), theirs.decision_function(2 * x), atol=1e-12)
    assert_array_equal(ours.predict(2 * x), theirs.predict(2 * x))


@pytest.mark.filterwarnings("error")
def test_novelty_checks_the_names_of_columns(X):
    frame = pd.DataFrame(X, columns=list("abc"))
    model = neighbors.LocalOutlierFactor(novelty=True).fit(frame)
    assert (model.predict(frame + 9) == -1).all()
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("cba")])


def test_outlier_factors_of_many_rows_and_of_one_new_row(rng):
    X = rng.normal(size=(4000, 3))
    ours, theirs = (each.LocalOutlierFactor(novelty=True).fit(X) for each in (neighbors, original))
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_, rtol=1e-12)
    assert ours.score_samples(2 * X[:1]) == ours.score_samples(2 * X)[0]
    assert_allclose(ours.score_samples(2 * X[:1]), theirs.score_samples(2 * X[:1]), rtol=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [object, float])
def test_many_classes_are_not_taken_for_a_continuous_target(dtype, X):
    labels = (np.arange(len(X)) % 30).astype(str).astype(dtype)
    assert len(neighbors.KNeighborsClassifier().fit(X, labels).classes_) == 30


@pytest.mark.parametrize("other", [{"metric": "cosine"}, {"p": 4}])
def test_an_estimator_with_another_metric_does_not_stand_in_for_its_points(other, X):
    given = neighbors.NearestNeighbors(p=3).fit(X)
    assert neighbors.NearestNeighbors(p=3).fit(given).n_samples_fit_ == len(X)
    with pytest.raises(ValueError, match="another metric"):
        neighbors.NearestNeighbors(**other).fit(given)


def test_sparse_targets(X, y, x):
    tags = np.column_stack([y == 0, y > 1]).astype(int)
    assert_array_equal(
        neighbors.KNeighborsClassifier().fit(X, csr_matrix(tags)).predict(x),
        original.KNeighborsClassifier().fit(X, tags).predict(x),
    )


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("outputs", [1, 2])
def test_assigning_classes_renames_the_predictions(name, outputs, X, y, rng):
    x, labels = rng.random((5000, 3)), np.array(["low", "middle", "high"])
    y = y if outputs == 1 else np.stack([y, 2 - y], axis=1)
    ours, theirs = (
        getattr(module, name)(**CLASSIFIERS[name]).fit(X, y) for module in (neighbors, original)
    )
    ours.classes_ = theirs.classes_ = labels if outputs == 1 else [labels, labels[::-1]]
    assert_array_equal(ours.predict(x), theirs.predict(x))
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x))
    ours.classes_ = labels[:2] if outputs == 1 else [labels, labels[:2]]
    with pytest.raises(ValueError, match="classes_ has 2 labels for 3 classes"):
        ours.predict(x)
