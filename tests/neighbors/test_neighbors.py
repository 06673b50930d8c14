"""The estimators against scikit-learn's, and against brute force where those are wrong."""

import gc
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import oracle
import pandas as pd
import pytest
import sklearn
import sklearn.neighbors as original
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import DBSCAN
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.manifold import TSNE, Isomap
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearwood import neighbors
from nearwood._base import garbage

PREDICTORS = {
    "KNeighborsClassifier": {"n_neighbors": 4},
    "KNeighborsRegressor": {"n_neighbors": 4},
    "RadiusNeighborsClassifier": {"radius": 0.45},
    "RadiusNeighborsRegressor": {"radius": 0.45},
}

# scikit-learn's radius regressor casts NaN to the type of integer targets.
pytestmark = pytest.mark.filterwarnings("ignore:invalid value encountered in cast")


def decay(distances):
    return 0.1**distances


def both(name, *data, **options):
    return [getattr(module, name)(**options).fit(*data) for module in (neighbors, original)]


def assert_same_predictions(ours, theirs, x):
    if hasattr(theirs, "predict_proba"):
        assert_array_equal(ours.predict(x), theirs.predict(x), strict=True)
        found, expected = ours.predict_proba(x), theirs.predict_proba(x)
        assert type(found) is type(expected)
        assert_allclose(np.hstack(found), np.hstack(expected), atol=1e-12)
    else:
        assert_allclose(ours.predict(x), theirs.predict(x), strict=True)


def assert_same_graph(ours, theirs):
    assert type(ours) is type(theirs)
    assert_array_equal(ours.indptr, theirs.indptr)
    assert_allclose(ours.toarray(), theirs.toarray(), atol=1e-7)


@pytest.fixture
def X(rng):
    return rng.random((200, 3))


@pytest.fixture
def x(rng):
    return rng.random((40, 3))


@pytest.fixture
def y(rng):
    return rng.integers(3, size=200)


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("weights", ["uniform", "distance", decay])
@pytest.mark.parametrize("shape", [(200,), (200, 2)])
def test_predictions(name, weights, shape, X, x, rng):
    ours, theirs = both(name, X, rng.integers(3, size=shape), weights=weights, **PREDICTORS[name])
    for queries in (x, X[:9], None):
        assert_same_predictions(ours, theirs, queries)
    fitted = [attribute for attribute in vars(theirs) if attribute.endswith("_")]
    np.testing.assert_equal(*({key: vars(each)[key] for key in fitted} for each in (ours, theirs)))


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["pear", "fig", "apple"]),
        np.array(["pear", "fig", "apple"], object),
        np.array([b"pear", b"fig", b"apple"]),
        np.array([5, -1, 10**12]),
        np.array([127, -128, 0], np.int8),
        np.array([2.0, -7.0, 0.0]),
        np.array([True, False, True]),
    ],
)
def test_kinds_of_label(classes, X, y, x):
    ours, theirs = both("KNeighborsClassifier", X, classes[y], n_neighbors=4)
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    assert_same_predictions(ours, theirs, x)


@pytest.mark.parametrize(
    ("options", "is_ours"),
    [
        ({}, True),
        ({"p": 1}, True),
        ({"p": 3}, True),
        ({"p": None, "metric_params": {"p": 3}}, True),
        ({"metric": "cityblock", "algorithm": "brute"}, True),
        ({"metric": "cosine"}, True),
        ({"metric": "haversine"}, True),
        ({"metric_params": {"w": np.array([1.0, 9.0])}}, True),
        ({"p": 1, "metric_params": {"w": np.array([0.0, 9.0])}}, True),
        ({"metric": "seuclidean", "metric_params": {"V": np.array([0.5, 3.0])}}, True),
        ({"metric": "mahalanobis", "metric_params": {"V": np.array([[2, 1], [1, 3.0]])}}, True),
        ({"metric": "mahalanobis", "metric_params": {"VI": np.array([[2, 1], [0, 3.0]])}}, False),
        ({"metric": "sqeuclidean"}, False),
        ({"metric": "mahalanobis", "metric_params": {"VI": np.diag([1.0, 4.0])}}, True),
        ({"metric": lambda a, b: np.abs(a - b).sum()}, False),
    ],
)
def test_metrics(options, is_ours, X, x):
    ours, theirs = both("NearestNeighbors", X[:80, :2], radius=0.2, **options)
    assert hasattr(ours._search, "tree") == is_ours
    assert ours.effective_metric_ == theirs.effective_metric_
    np.testing.assert_equal(ours.effective_metric_params_, theirs.effective_metric_params_)
    for queries in (x[:, :2], None):
        assert_same_searches(ours, theirs, queries)


def assert_same_searches(ours, theirs, x):
    found, expected = ours.kneighbors(x), theirs.kneighbors(x)
    assert_array_equal(found[1], expected[1])
    assert_allclose(found[0], expected[0], atol=1e-12)
    found, expected = (each.radius_neighbors(x, sort_results=True) for each in (ours, theirs))
    assert found[1].dtype == object
    assert [row.tolist() for row in found[1]] == [row.tolist() for row in expected[1]]
    assert_allclose(np.concatenate(found[0]), np.concatenate(expected[0]), atol=1e-12)
    unsorted = ours.radius_neighbors(x, return_distance=False)
    assert [sorted(row) for row in unsorted] == [sorted(row) for row in expected[1]]
    for mode in ("connectivity", "distance"):
        for method in ("kneighbors_graph", "radius_neighbors_graph"):
            assert_same_graph(*(getattr(each, method)(x, mode=mode) for each in (ours, theirs)))


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("asked", [np.asarray, sparse.csc_array])
def test_sparse_input(stored, asked, X, x):
    ours, theirs = both("NearestNeighbors", stored(X), radius=0.3, algorithm="brute")
    assert_same_searches(ours, theirs, asked(x))
    assert_same_searches(ours, theirs, None)


def test_zero_vectors_have_cosine_distance_one(X):
    zero = np.zeros((1, 3))
    distances, _ = neighbors.NearestNeighbors(metric="cosine").fit(X).kneighbors(zero)
    assert (distances == 1).all()
    finder = neighbors.NearestNeighbors(metric="cosine").fit(np.vstack([zero, X]))
    distances, indices = finder.kneighbors(X[:1], 201)
    assert (distances[0, -1], indices[0, -1]) == (1, 0)


@pytest.mark.parametrize("radius", [0.01, 1.0])
def test_a_zero_query_changes_no_other_answer(radius, X, x):
    ours, theirs = both("NearestNeighbors", X, metric="cosine", radius=radius)
    mixed = np.insert(x, [0, 7], 0, axis=0)
    is_real = mixed.any(axis=1)
    for found, alone in zip(ours.kneighbors(mixed), ours.kneighbors(x), strict=True):
        assert_array_equal(found[is_real], alone)
    assert ours.kneighbors(mixed)[1][0].tolist() == [0, 1, 2, 3, 4]
    for mode in ("connectivity", "distance"):
        graph = ours.radius_neighbors_graph(mixed, mode=mode)
        assert_same_graph(graph, theirs.radius_neighbors_graph(mixed, mode=mode))
        alone = ours.radius_neighbors_graph(x, mode=mode)
        assert_array_equal(graph.toarray()[is_real], alone.toarray())


def test_a_zero_query_skips_rows_of_no_weight(X):
    model = neighbors.KNeighborsRegressor(2, metric="cosine")
    assert model.fit(X[:4], [1, 2, 4, 8], [0, 1, 0, 1]).predict([[0, 0, 0]]) == 5


def test_precomputed_distances_are_split_by_cross_validation(X, y):
    model = neighbors.KNeighborsClassifier(metric="precomputed")
    expected = cross_val_predict(original.KNeighborsClassifier(), X, y)
    assert_array_equal(cross_val_predict(model, oracle.norms(X, X), y), expected)


def test_a_radius_for_each_query(X, x, rng):
    radii = rng.random(len(x)) / 2
    graph = neighbors.NearestNeighbors().fit(X).radius_neighbors_graph(x, radii)
    assert_array_equal(graph.toarray(), oracle.norms(x, X) <= radii[:, None])


def test_data_frames(X, y):
    frame, labels = pd.DataFrame(X, columns=list("abc")), pd.Series(np.array(list("xyz"))[y])
    for column in (labels, labels.astype("category")):
        ours, theirs = both("KNeighborsClassifier", frame, column)
        assert_same_predictions(ours, theirs, frame[:30])
    assert ours.feature_names_in_.tolist() == list("abc")
    with pytest.raises(ValueError, match="feature names"):
        ours.predict(frame[list("cba")])


@pytest.mark.parametrize("name", ["KNeighborsTransformer", "RadiusNeighborsTransformer"])
@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_transformers(name, mode, X, x):
    ours, theirs = both(name, X, mode=mode)
    assert_same_graph(ours.transform(x), theirs.transform(x))
    assert_same_graph(ours.fit_transform(X), theirs.fit_transform(X))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="an older scikit-learn")
def test_graphs_follow_the_sparse_setting(X):
    with sklearn.config_context(sparse_interface="sparray"):
        assert type(neighbors.KNeighborsTransformer().fit_transform(X)) is sparse.csr_array


@pytest.mark.filterwarnings("error::sklearn.exceptions.EfficiencyWarning")
@pytest.mark.parametrize(
    ("k", "last"),
    [
        (
            17,
            TSNE(metric="precomputed", init="random", perplexity=5, max_iter=250, random_state=0),
        ),
        (9, Isomap(n_neighbors=8, metric="precomputed")),
    ],
)
def test_graphs_feed_embeddings(k, last, X):
    ours, theirs = (
        make_pipeline(module.KNeighborsTransformer(n_neighbors=k), last).fit_transform(X[:80])
        for module in (neighbors, original)
    )
    assert_allclose(ours, theirs, atol=1e-6)


def test_graphs_feed_dbscan(X):
    graph = neighbors.RadiusNeighborsTransformer(radius=0.15)
    clusters = make_pipeline(graph, DBSCAN(0.15, metric="precomputed")).fit_predict(X)
    assert clusters.max() > 1
    assert_array_equal(clusters, DBSCAN(0.15).fit_predict(X))


def test_grid_search_in_two_processes(X, y):
    grid = {
        "kneighborsclassifier__n_neighbors": [1, 4],
        "kneighborsclassifier__weights": ["uniform", "distance"],
    }
    ours, theirs = (
        GridSearchCV(
            make_pipeline(StandardScaler(), module.KNeighborsClassifier()), grid, n_jobs=jobs
        ).fit(X, y)
        for module, jobs in ((neighbors, 2), (original, 1))
    )
    assert_array_equal(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)))


def test_threads_and_pickling_change_nothing(rng):
    X, y = rng.random((60_000, 3)), rng.integers(5, size=60_000)
    model = neighbors.KNeighborsClassifier().fit(X, y)
    copy = pickle.loads(pickle.dumps(model)).set_params(n_jobs=3)
    assert_array_equal(copy.predict(X), model.predict(X))


# Sample weights


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("weights", ["uniform", "distance", decay])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_a_weight_is_a_number_of_copies(name, weights, metric, X, y, x, rng):
    copies, options = rng.integers(4, size=len(X)), {"weights": weights, "metric": metric}
    ours = getattr(neighbors, name)(**options, **PREDICTORS[name]).fit(X, y, copies)
    theirs = getattr(original, name)(**options, **PREDICTORS[name])
    assert_same_predictions(ours, theirs.fit(X.repeat(copies, axis=0), y.repeat(copies)), x)


def test_copies_may_fill_more_places_than_there_are_rows():
    data = [[0], [1], [2]], [10, 20, 90], [3, 2, 5]
    assert neighbors.KNeighborsRegressor(4).fit(*data).predict([[0]]) == 12.5
    classifier = neighbors.KNeighborsClassifier(4).fit(*data)
    assert classifier.predict([[0]]) == 10
    assert classifier.predict_proba([[0]]).tolist() == [[0.75, 0.25, 0]]


def test_fractional_weights_reach_further():
    X, y = np.arange(6.0)[:, None], [1, 10, 100, 1000, 10_000, 0]
    model = neighbors.KNeighborsRegressor(2).fit(X, y, [0.5, 0, 0.25, 0.5, 4, 9])
    assert model.predict([[0], [5]]).tolist() == [(0.5 + 25 + 500 + 7500) / 2, 0]
    assert model.predict(None)[0] == (25 + 500 + 12_500) / 2


@pytest.mark.parametrize("weight", [1, 1 / 200, 0.1])
def test_equal_small_weights_change_nothing(weight, X, y, x):
    weighted = neighbors.KNeighborsRegressor().fit(X, y, np.full(200, weight))
    for queries in (x, None):
        assert_same_predictions(weighted, original.KNeighborsRegressor().fit(X, y), queries)


def test_only_a_few_rows_have_weight(X, y, x):
    model = neighbors.KNeighborsRegressor(3).fit(X, y, np.arange(200) < 3)
    assert_allclose(model.predict(x), y[:3].mean())
    with pytest.raises(ValueError, match="adds up to only 2"):
        model.predict(None)


def test_bagging_draws_the_same_samples(X, y, x):
    ours, theirs = (
        BaggingClassifier(module.KNeighborsClassifier(), 3, random_state=0).fit(X, y)
        for module in (neighbors, original)
    )
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x))


def test_a_weights_function_sees_each_copy(X, y, x):
    def by_rank(distances):
        return np.ones_like(distances) * [16, 8, 4, 2, 1]

    ours, theirs = (
        BaggingClassifier(module.KNeighborsClassifier(weights=by_rank), 3, random_state=0).fit(X, y)
        for module in (neighbors, original)
    )
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x))


def test_a_weights_function_with_fractional_copies():
    model = neighbors.KNeighborsRegressor(2, weights=lambda distances: distances + 1)
    model.fit([[0], [1], [2], [3]], [0, 10, 100, 7], [0.5, 0.5, 1, 4])
    assert_allclose(model.predict([[0], [3]]), [(10 + 300) / (0.5 + 1 + 3), 7])


@pytest.mark.filterwarnings("error")
def test_weights_that_leave_one_voter_get_a_warning(X, y, rng):
    households = rng.uniform(100, 900, len(X))
    with pytest.warns(UserWarning, match="divide them by their mean"):
        neighbors.KNeighborsClassifier().fit(X, y, households)
    neighbors.KNeighborsClassifier().fit(X, y, households / households.mean())


# Queries with no neighbour


@pytest.mark.parametrize("label", ["most_frequent", 2, [1]])
def test_outlier_label(label, X, y, x):
    ours, theirs = both("RadiusNeighborsClassifier", X, y, radius=0.08, outlier_label=label)
    assert_same_predictions(ours, theirs, x)
    assert_same_predictions(ours, theirs, x + 9)


@pytest.mark.parametrize(
    ("y", "label"), [(np.uint8([0, 1]), -1), (["a", "b"], "unknown"), (pd.Series(["a", "b"]), -1)]
)
def test_a_new_outlier_label_is_kept_whole(y, label):
    model = neighbors.RadiusNeighborsClassifier(outlier_label=label).fit([[0], [5]], y)
    assert model.predict([[5], [9]]).tolist() == [y[1], label]
    with pytest.warns(UserWarning, match="not in training classes"):
        assert model.predict_proba([[5], [9]]).tolist() == [[0, 1], [0, 0]]


def test_outliers_without_a_label_are_an_error():
    with pytest.raises(ValueError, match=r"No neighbors found.*row 1"):
        neighbors.RadiusNeighborsClassifier().fit([[0], [5]], [0, 1]).predict([[5], [9]])


@pytest.mark.parametrize("weights", ["uniform", "distance", decay])
def test_an_empty_radius_gives_nan_for_integer_targets(weights):
    model = neighbors.RadiusNeighborsRegressor(weights=weights).fit([[0], [5]], [3, 4])
    with pytest.warns(UserWarning, match="no neighbors"):
        assert_allclose(model.predict([[9], [5], [9], [0], [9]]), [np.nan, 4, np.nan, 3, np.nan])
    with pytest.warns(UserWarning, match="no neighbors"):
        assert np.isnan(model.predict([[9]])).all()


# Where other libraries go wrong


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
@pytest.mark.parametrize("padding", [0, 30])
def test_map_coordinates(algorithm, padding):
    rows = [[500_000 + east, 5e6] + [0] * padding for east in (0, 0.03, 0.05, 0.029)]
    finder = neighbors.NearestNeighbors(n_neighbors=1, algorithm=algorithm).fit(rows[:3])
    distances, indices = finder.kneighbors(rows[3:])
    assert (distances.item(), indices.item()) == (pytest.approx(0.001), 1)


def test_float32_points_do_not_round_queries():
    finder = neighbors.NearestNeighbors().fit(np.float32([[3_948_996], [3_948_996.25]]))
    distances, indices = finder.kneighbors([[3_948_996.2]], 1)
    assert (distances.item(), indices.item()) == (pytest.approx(0.05), 1)


@pytest.mark.parametrize(("X", "query", "gap"), [([7e-4, 5e-4], 0, 5e-4), ([0, 5000], 2600, 2400)])
def test_a_large_power(X, query, gap):
    distances, indices = neighbors.NearestNeighbors(p=100).fit(np.c_[X]).kneighbors([[query]], 1)
    assert (distances.item(), indices.item()) == (pytest.approx(gap), 1)


def test_float32_poles():
    poles = np.radians(np.float32([[90, 0], [-90, 40]]))
    finder = neighbors.NearestNeighbors(metric="haversine").fit(poles)
    assert_allclose(finder.kneighbors(poles, 2)[0], [[0, np.pi]] * 2)
    assert_array_equal(finder.radius_neighbors_graph(poles).toarray(), np.eye(2))


def test_ties_go_to_the_lowest_index(rng):
    X = oracle.cloud("grid", 300, 3, rng)
    finder, distances = neighbors.NearestNeighbors().fit(X), oracle.norms(X, X)
    oracle.assert_same(finder.kneighbors(X), oracle.nearest(distances, 5))
    others = ~np.eye(300, dtype=bool)
    oracle.assert_same(finder.kneighbors(), oracle.nearest(distances, 5, eligible=others))
    assert_array_equal(finder.radius_neighbors_graph().toarray(), (distances <= 1) & others)


def test_a_reported_distance_is_within_its_radius(X, x):
    finder = neighbors.NearestNeighbors().fit(X)
    distances, indices = finder.kneighbors(x, 1)
    assert_array_equal(np.stack(finder.radius_neighbors(x, distances[:, 0])[1]), indices)


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_the_model_owns_its_data(name, metric, X, y, x):
    weights, y = np.ones(200), y.astype(float)
    model = getattr(neighbors, name)(metric=metric, **PREDICTORS[name]).fit(X, y, weights)
    before = model.predict(x)
    X[:], y[:], weights[:100] = 0, 0, 0
    assert_array_equal(model.predict(x), before)


def test_predict_needs_no_table_of_classes(rng):
    X = rng.random((5000, 3))
    model = neighbors.RadiusNeighborsClassifier(0.0).fit(X, np.arange(5000))
    model.predict(X)
    tracemalloc.start()
    predicted, peak = model.predict(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(predicted, np.arange(5000))
    assert peak < 5000 * 5000 / 4


def test_infinite_weights_share_the_vote():
    model = neighbors.KNeighborsClassifier(3, weights=lambda d: np.where(d, 1, np.inf))
    assert model.fit([[0], [1], [1]], [1, 0, 0]).predict_proba([[0]]).tolist() == [[0, 1]]


# Bad input


def test_a_nan_is_refused_by_row(X, y):
    model, spoilt = neighbors.KNeighborsClassifier().fit(X, y), X.copy()
    spoilt[17, 1] = np.nan
    for call in (model.predict, lambda rows: model.fit(rows, y)):
        with pytest.raises(ValueError, match="X: row 17 has a NaN"):
            call(spoilt)
    with pytest.raises(NotFittedError):  # rather than the old points with the new labels
        model.predict(X)


def test_haversine_refuses_degrees():
    with pytest.raises(ValueError, match="X: row 0 has a latitude beyond"):
        neighbors.NearestNeighbors(metric="haversine").fit([[48.9, 2.4]])


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 0},
        {"n_neighbors": 2.5},
        {"weights": "nearest"},
        {"algorithm": "quick"},
        {"leaf_size": 0},
        {"p": -1},
        {"p": None},
        {"metric": "euclid"},
        {"metric_params": 3},
        {"n_jobs": "all"},
    ],
)
def test_bad_parameters(options, X, y):
    with pytest.raises(ValueError, match=rf"\b{next(iter(options))}\b"):
        neighbors.KNeighborsClassifier(**options).fit(X, y)


@pytest.mark.parametrize("y", [[0.5, 1], np.array(["a", 1], object), np.array(["a", None])])
def test_bad_labels(y):
    with pytest.raises(ValueError, match="Unknown label type"):
        neighbors.KNeighborsClassifier().fit([[0], [1]], y)


def test_a_missing_target():
    with pytest.raises(ValueError, match=r"y.*(row 1|NaN)"):
        neighbors.KNeighborsRegressor().fit([[0], [1]], np.array([1, None]))


@pytest.mark.parametrize("label", ["a", [1, 2], [[1]], {}])
def test_bad_outlier_labels(label):
    with pytest.raises((TypeError, ValueError), match="outlier_label"):
        neighbors.RadiusNeighborsClassifier(outlier_label=label).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_bad_sample_weights(weight):
    with pytest.raises(ValueError, match="sample_weight: row 1"):
        neighbors.KNeighborsClassifier().fit([[0], [1]], [0, 1], [1, weight])


@pytest.mark.parametrize("function", [np.negative, np.zeros_like, lambda d: d[:1]])
@pytest.mark.parametrize("name", ["KNeighborsClassifier", "RadiusNeighborsClassifier"])
def test_bad_weight_functions(name, function, X, y, x):
    with pytest.raises(ValueError, match=r"weights|No neighbors"):
        getattr(neighbors, name)(weights=function).fit(X, y).predict(x)


def test_too_many_neighbors(X):
    finder = neighbors.NearestNeighbors().fit(X)
    assert finder.kneighbors(X[:1], 200)[1].shape == (1, 200)
    for queries, k in ((X, 201), (None, 200)):
        with pytest.raises(ValueError, match=f"n_neighbors = {k}, n_samples_fit = 200"):
            finder.kneighbors(queries, k)


def test_without_scikit_learn_the_error_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import nearwood.neighbors"
    failure = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[sklearn]"' in failure.stderr


def test_importing_leaves_the_garbage_collector_as_it_was():
    assert gc.isenabled()
    with garbage.uncollected():
        with garbage.uncollected():
            pass
        assert not gc.isenabled()
    assert gc.isenabled()
    gc.freeze()
    with garbage.uncollected():
        pass
    frozen = gc.get_freeze_count()
    gc.unfreeze()
    assert frozen
