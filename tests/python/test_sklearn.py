import copy
import inspect
import pickle
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import plait.sklearn
from plait.sklearn import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=(330, 5))
WEIGHTS = RANDOM.uniform(0, 2, size=len(X))
SPARSE = sparse.random_array((len(X), 150), density=0.03, rng=RANDOM, format="csc")
TARGETS = {
    "classes": np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)],
    "binary": np.where(X[:, 0] > X[:, 1] ** 2, 7, -1),
    "labels": (X[:, :3] > 0).astype(int),
    "amount": np.sin(X[:, 0]) + X[:, 1],
    "amounts": X[:, :2] * X[:, 2:4],
    "counts": RANDOM.poisson(np.exp(X[:, :2] / 2)),
}


def both(target: str, **given: Any) -> tuple[Any, Any]:
    """Our estimator in float64, and scikit-learn's, with equal settings."""
    name = "MLPClassifier" if target in ("classes", "binary", "labels") else "MLPRegressor"
    settings = {
        "hidden_layer_sizes": (7, 6),
        "max_iter": 8,
        "alpha": 0.3,
        "learning_rate_init": 0.02,
        "random_state": 3,
    }
    settings |= given | ({"loss": "poisson"} if target == "counts" else {})
    return getattr(plait.sklearn, name)(precision="float64", **settings), getattr(neural_network, name)(**settings)


def assert_same_fit(ours: Any, theirs: Any, rows: Any = X) -> None:
    fitted = {name for name in vars(theirs) if name.endswith("_") and not name.startswith("_")}
    assert {name for name in vars(ours) if name.endswith("_")} == fitted
    for name in fitted:
        mine, expected = getattr(ours, name), getattr(theirs, name)
        if name in ("coefs_", "intercepts_"):
            for one, other in zip(mine, expected, strict=True):
                assert_allclose(one, other, atol=1e-9, strict=True)
        elif np.asarray(expected).dtype.kind == "f":
            assert_allclose(mine, expected, atol=1e-9, err_msg=name)
        else:
            assert_array_equal(mine, expected, err_msg=name)
    if hasattr(theirs, "predict_proba"):
        assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-9, strict=True)
        assert_array_equal(ours.predict(rows), theirs.predict(rows), strict=True)
    else:
        assert_allclose(ours.predict(rows), theirs.predict(rows), atol=1e-9, strict=True)


@parametrize_with_checks([MLPClassifier(), MLPRegressor(), MLPClassifier(solver="lbfgs", max_iter=30)])
def test_scikit_learns_checks(estimator: Any, check: Any) -> None:
    check(estimator)


@pytest.mark.parametrize("name", plait.sklearn.__all__)
def test_the_parameters_are_scikit_learns(name: str) -> None:
    def parameters(module: Any) -> list[Any]:
        return [(p.name, p.kind, p.default) for p in inspect.signature(getattr(module, name)).parameters.values()]

    assert parameters(plait.sklearn)[:-1] == parameters(neural_network)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({"epsilon": 1e-3, "beta_1": 0.8, "beta_2": 0.9}, None),
        ({"solver": "sgd", "activation": "tanh", "batch_size": 64}, WEIGHTS),
        ({"activation": "logistic", "early_stopping": True, "n_iter_no_change": 2, "max_iter": 30}, WEIGHTS),
    ],
)
def test_each_kind_of_target_gives_scikit_learns_network(target: str, settings: Any, weights: Any) -> None:
    assert_same_fit(*(estimator.fit(X, TARGETS[target], weights) for estimator in both(target, **settings)))


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "sgd", "nesterovs_momentum": False, "shuffle": False, "hidden_layer_sizes": 4},
        {"solver": "sgd", "momentum": 0, "learning_rate": "invscaling", "power_t": 0.2, "hidden_layer_sizes": ()},
        {"solver": "sgd", "momentum": 1, "activation": "identity", "alpha": 0},
        {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.03, "n_iter_no_change": 1, "max_iter": 99},
        {"tol": 0.03, "n_iter_no_change": 1, "max_iter": 99, "learning_rate": "adaptive"},
    ],
)
@pytest.mark.parametrize("rows", [50, len(X)])
def test_schedules_and_stopping_are_scikit_learns(settings: Any, rows: int) -> None:
    assert_same_fit(*(estimator.fit(X[:rows], TARGETS["classes"][:rows]) for estimator in both("classes", **settings)))


@pytest.mark.parametrize("settings", [{}, {"early_stopping": True}, {"batch_size": 7, "max_iter": 1}])
def test_sparse_rows_give_scikit_learns_network(settings: Any) -> None:
    ours, theirs = (estimator.fit(SPARSE, TARGETS["classes"]) for estimator in both("classes", **settings))
    assert_same_fit(ours, theirs, SPARSE)


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_partial_fit_and_warm_start_go_on_as_scikit_learns_do_even_after_pickling(solver: str) -> None:
    fitted = []
    y = TARGETS["classes"]
    for estimator in both("classes", solver=solver, learning_rate="invscaling"):
        estimator.partial_fit(X[y != "a"], y[y != "a"], classes=["c", "b", "a"])
        estimator = pickle.loads(pickle.dumps(estimator)).partial_fit(X[:30], y[:30])
        estimator.coefs_[0][0] = 0
        estimator.set_params(warm_start=True).fit(X, y)
        copy.deepcopy(estimator).partial_fit(X, y)
        fitted.append(estimator.partial_fit(X, y))
    assert_same_fit(*fitted)


@pytest.mark.parametrize("target", ["classes", "labels", "amount", "counts"])
def test_lbfgs_finds_scikit_learns_minimum_of_a_convex_loss(target: str) -> None:
    ours, theirs = both(target, solver="lbfgs", hidden_layer_sizes=(), max_iter=200, tol=1e-7)
    for estimator in ours, theirs:
        estimator.fit(X, TARGETS[target], WEIGHTS)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=1e-6)
    assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=5e-3)
    assert ours.n_iter_ < 200


def test_float32_is_the_default_and_results_keep_the_inputs_type() -> None:
    ours, theirs = both("amount")
    ours.set_params(precision=MLPRegressor().precision)
    for dtype in np.float32, np.float64:
        for estimator in ours, theirs:
            estimator.fit(X.astype(dtype), TARGETS["amount"].astype(dtype))
        assert_allclose(ours.predict(X.astype(dtype)), theirs.predict(X.astype(dtype)), atol=1e-4, strict=True)
        assert_array_equal(ours.coefs_[0], ours.coefs_[0].astype(np.float32))


@pytest.mark.parametrize(
    "settings", [{"max_iter": 2}, {"solver": "lbfgs", "max_iter": 2}, {"solver": "lbfgs", "max_fun": 3}]
)
def test_a_run_that_is_cut_short_warns(settings: Any) -> None:
    with pytest.warns(ConvergenceWarning):
        assert MLPRegressor(random_state=1, **settings).fit(X, TARGETS["amount"]).n_iter_ <= 3


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_numbers_beyond_float32_are_refused_with_advice(solver: str) -> None:
    with pytest.raises(ValueError, match='precision="float64"'):
        MLPRegressor(solver=solver).fit(X * 1e40, TARGETS["amount"])


def test_a_parallel_search_over_a_pipeline() -> None:
    pipeline = make_pipeline(StandardScaler(), MLPClassifier(random_state=1, max_iter=30))
    search = GridSearchCV(pipeline, {"mlpclassifier__learning_rate_init": [1e-6, 0.01]}, cv=2, n_jobs=2)
    assert search.fit(X, TARGETS["classes"]).best_score_ > 0.9
    assert search.best_index_ == 1
