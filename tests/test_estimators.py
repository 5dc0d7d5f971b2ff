import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import (
    ElasticNet,
    LassoCV,
    LogisticRegression,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
)
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from shrinkpath import PathClassifier, PathRegressor, Quantile, cv_path, fit_path

rng = np.random.default_rng(0)
X = rng.standard_normal((120, 6))
y = X @ [2, -1, 0.5, 0, 0, 0] + rng.standard_normal(120)
weights = rng.integers(1, 4, 120)
two_labels = np.where(y > 0, "yes", "no")
three_labels = np.array(["low", "middle", "high"])[np.digitize(y, [-1, 1])]


@parametrize_with_checks(
    [
        PathRegressor(),
        PathClassifier(),
        PathRegressor("poisson", alpha=0.01, l1_ratio=0.5),
        PathClassifier("hinge", alpha=0.01, l1_ratio=0.5),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [PathRegressor(alpha=0.1), PathClassifier(alpha=0.1)])
def test_feature_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_feature_names_label_the_results():
    model = PathRegressor().fit(pd.DataFrame(X, columns=list("abcdef"), dtype=object), y)
    assert model.cv_.path.names == model.model_.names == tuple("abcdef")


def test_scikit_learn_is_imported_only_with_an_estimator():
    code = "import sys, shrinkpath; print('sklearn' in sys.modules); shrinkpath.PathRegressor"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_regressor_equals_elastic_net(storage):
    options = {"alpha": 0.1, "l1_ratio": 0.6, "tol": 1e-12}
    ours = PathRegressor(standardize=False, **options).fit(storage(X), y, weights)
    theirs = ElasticNet(**options).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.predict(storage(X)), theirs.predict(X), atol=1e-5)
    assert (ours.alpha_, ours.cv_) == (0.1, None)


@pytest.mark.parametrize(
    ("ours", "theirs", "target"),
    [
        (PathRegressor(alpha=6 / 120, l1_ratio=0), Ridge(6), y),
        (
            PathRegressor("poisson", alpha=0.1, l1_ratio=0),
            PoissonRegressor(alpha=0.1, tol=1e-9),
            y**2,
        ),
        (PathRegressor(Quantile(0.3), alpha=0.02), QuantileRegressor(quantile=0.3, alpha=0.02), y),
        (
            PathClassifier("hinge", alpha=1 / 60, l1_ratio=0),
            SVC(C=0.5, kernel="linear", tol=1e-9),
            two_labels,
        ),
    ],
)
def test_the_documented_scales_give_scikit_learns_fits(ours, theirs, target):
    ours.set_params(standardize=False)
    assert_allclose(ours.fit(X, target).coef_, theirs.fit(X, target).coef_, atol=1e-5)


def test_regressor_chooses_as_lasso_cv_does():
    options = {"alphas": np.geomspace(1, 1e-3, 30), "cv": KFold(5), "tol": 1e-12}
    ours, theirs = PathRegressor(standardize=False, **options), LassoCV(**options)
    assert ours.fit(X, y).alpha_ == theirs.fit(X, y).alpha_
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)


@pytest.mark.parametrize("labels", [two_labels, three_labels])
def test_classifier_equals_logistic_regression(labels):
    ours = PathClassifier(alpha=0.05, l1_ratio=0, standardize=False, tol=1e-12).fit(X, labels)
    theirs = LogisticRegression(C=1 / (0.05 * len(X)), tol=1e-12).fit(X, labels)
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5, strict=True)
    for name in ("predict_proba", "decision_function"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-5, strict=True)
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_softmax_on_two_classes_has_one_decision_score():
    model = PathClassifier("softmax", alpha=0.05).fit(X, two_labels)
    assert_allclose(special.expit(model.decision_function(X)), model.predict_proba(X)[:, 1])


def test_only_hinge_lacks_probabilities():
    assert hasattr(PathClassifier(), "predict_proba")
    assert not hasattr(PathClassifier("hinge"), "predict_proba")


@pytest.mark.parametrize("select", ["best", "one_se"])
def test_every_option_reaches_cv_path(select):
    options = {"l1_ratio": [0.3, 0.9], "alphas": 20, "penalty_factor": [0, 1, 2, 1, 1, 1]}
    options |= {"bounds": (-0.8, 3), "intercept": False, "cv": GroupKFold(4), "metric": "mae"}
    by_row = {"offset": X[:, 5], "groups": np.arange(120) // 6}
    model = PathRegressor(select=select, **options).fit(X, y, weights, **by_row)
    expected = getattr(cv_path(X, y, weights=weights, **by_row, **options), select)
    assert (model.alpha_, model.l1_ratio_) == (expected.alpha, expected.l1_ratio)
    assert_allclose(model.predict(X, offset=X[:, 5]), expected.predict(X, offset=X[:, 5]))


def test_one_budget_is_fitted_and_several_are_chosen_among():
    model = PathRegressor(budgets=1.5, standardize=False).fit(X, y)
    assert np.abs(model.coef_).sum() == pytest.approx(1.5)
    model.set_params(budgets=[0.5, 1.5, 3]).fit(X, y)
    assert np.abs(model.coef_).sum() == pytest.approx(3)


def test_grid_search_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), PathRegressor(standardize=False))
    search = GridSearchCV(pipeline, {"pathregressor__alpha": [3, 0.05]}).fit(X, y)
    assert_allclose(search.predict(X), fit_path(X, y, alphas=[0.05])[0].predict(X))


def test_a_loss_object_survives_clone_and_pickle():
    model = clone(PathRegressor(Quantile(0.8), alpha=0.01)).fit(X, y)
    predictions = pickle.loads(pickle.dumps(model)).predict(X)
    assert np.mean(y < predictions - 1e-9) <= 0.8 <= np.mean(y <= predictions + 1e-9)


@pytest.mark.parametrize(
    ("estimator", "target", "message"),
    [
        (PathRegressor(alpha=[0.1, 1]), y, r"alpha is \[0.1, 1\]. Give one number"),
        (PathRegressor(alpha=-1), y, "alpha is -1"),
        (PathRegressor(alpha=1, budgets=2), y, "Give only one"),
        (PathRegressor(select="1se"), y, "select is '1se'. Use 'best' or 'one_se'"),
        (PathRegressor("logistic"), y, "Use PathClassifier"),
        (PathRegressor("lasso"), y, "loss 'lasso' is unknown"),
        (PathClassifier("squared"), two_labels, "Use PathRegressor"),
        (PathClassifier("logistic"), three_labels, "use loss='softmax'"),
    ],
)
def test_bad_options_name_the_remedy(estimator, target, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, target)


def test_a_refit_to_an_array_forgets_the_names():
    model = PathRegressor(alpha=0.1).fit(pd.DataFrame(X, columns=list("abcdef")), y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X[:, :4], y), "feature_names_in_")
    assert (model.n_features_in_, model.model_.names) == (4, None)


@pytest.mark.parametrize("options", [{"alpha": 0.1}, {"l1_ratio": [0.5, 1]}, {"power": 0.5}])
def test_select_from_model_keeps_every_non_zero_column(options):
    selector = SelectFromModel(PathRegressor(**options)).fit(X, y + 20 * X[:, 0])
    assert_array_equal(selector.get_support(), selector.estimator_.coef_ != 0)
    assert selector.get_support()[:3].all()


def test_select_from_model_treats_ridge_as_it_does_scikit_learns():
    ours, theirs = SelectFromModel(PathRegressor(alpha=0.1, l1_ratio=0)), SelectFromModel(Ridge(12))
    assert_array_equal(ours.fit(X, y).get_support(), theirs.fit(X, y).get_support())


@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize(("kind", "target"), [(PathRegressor, y), (PathClassifier, two_labels)])
def test_a_search_routes_the_offset_to_fit_and_score(kind, target, asked):
    offset, model = X[:, 1], kind()
    with config_context(enable_metadata_routing=True):
        if asked:
            model.set_fit_request(offset=True).set_score_request(offset=True)
        search = GridSearchCV(model, {"alpha": [9, 0.01]}, cv=KFold(2))
        search.fit(X, target, offset=offset)
    fitted = kind(alpha=0.01).fit(X[60:], target[60:], offset=offset[60:])
    measure = r2_score if kind is PathRegressor else accuracy_score
    expected = measure(target[:60], fitted.predict(X[:60], offset[:60]))
    assert search.cv_results_["split0_test_score"][1] == pytest.approx(expected)
    assert search.best_params_ == {"alpha": 0.01}
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        fitted.score(X, target)
