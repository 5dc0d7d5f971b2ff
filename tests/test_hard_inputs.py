"""Inputs on which penalised regression commonly goes wrong, each with its right answer."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Oracle
from scipy import sparse

from shrinkpath import ConvergenceError, fit_path

rng = np.random.default_rng(0)
X = rng.standard_normal((60, 5))
y = X @ [2, -1, 0.5, 0, 0] + rng.standard_normal(60)
w = np.arange(60) % 4
NOISE = rng.standard_normal((60, 300))
SLOPES, LEVEL = np.array([1.99438, -0.806741, 0.496869, 0, 0.0169307]), 0.00325381


def fit(X=X, y=y, alpha=0.1, **options):
    return fit_path(X, y, alphas=[alpha], **options)[0]


def spoil(values, i, j, bad):
    values = values.copy()
    values[i, j] = bad
    return values


def close(actual, expected):
    assert_allclose(actual, expected, rtol=6e-6, atol=1e-6)


@pytest.fixture(params=[np.asarray, np.asfortranarray, sparse.csc_matrix])
def stored(request):
    return request.param


def test_base_fit(stored):
    close(fit(stored(X)).coef, SLOPES)
    close(fit(stored(X)).intercept, LEVEL)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("columns", [X, np.c_[X, NOISE]], ids=["tall", "wide"])
def test_huge_means_cost_no_digits(stored, columns, l1_ratio, loss):
    target, options = y > 0 if loss == "logistic" else y, {"loss": loss, "tol": 1e-14}
    far = fit(stored(columns + 1e9), target, l1_ratio=l1_ratio, **options)
    assert_allclose(far.coef, fit(columns, target, l1_ratio=l1_ratio, **options).coef, atol=2e-6)


def test_shifting_y_moves_only_the_intercept():
    close(fit(y=y + 1e9).coef, SLOPES)
    close(fit(y=y + 100).intercept, LEVEL + 100)


@pytest.mark.parametrize("values", [(X + 1e4).astype("f4"), (X * 40).astype("i1"), X > 0])
def test_other_number_types_fit_as_float64(values, stored):
    assert_allclose(fit(stored(values)).coef, fit(values.astype(float)).coef, atol=1e-12)


@pytest.mark.parametrize("columns", [X, np.c_[X, NOISE]], ids=["tall", "wide"])
def test_units_only_rescale(columns, stored):
    units, base = np.r_[1e-12, 1, 1e12, np.ones(columns.shape[1] - 3)], fit_path(columns, y)
    close(fit_path(stored(columns * units), y, tol=1e-14).coef * units, base.coef)
    for k in (1e-12, 1e12):
        path = fit_path(stored(columns), k * y, tol=1e-14)
        close(path.alphas / k, base.alphas)
        close(path.coef / k, base.coef)


@pytest.mark.parametrize("alpha", [0, 1e-30])
def test_unstandardised_columns_in_wild_units(alpha):
    units = np.array([1e-12, 1, 1e12, 1, 1])
    wild = fit(X * units, alpha=alpha, l1_ratio=0, standardize=False)
    close(wild.coef * units, fit(alpha=0).coef)


def test_cubic_in_raw_years():
    t = np.arange(1990.0, 2021)
    cubic = fit(np.c_[t, t**2, t**3], ((t - 2005) / 10) ** 3, alpha=0)
    assert_allclose([cubic.intercept, *cubic.coef], [-8060150.125, 12060.075, -6.015, 1e-3], 1e-9)


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [4, 2, 0, 3, 1]])
def test_nearly_equal_columns(order, stored):
    C = X[:, :1] + 0.01 * X
    C[:, 0] = X[:, 0]
    target = 100 * (C[:, 1] - C[:, 2]) + y
    result = fit(stored(C[:, order]), target, alpha=1e-4)
    close(Oracle(C[:, order], target).objective(result), 0.439538)
    assert_array_equal(np.sign(result.coef), np.array([1, 1, -1, -1, 1])[order])


def test_duplicate_columns(stored):
    twins = stored(np.c_[X, X[:, 0]])
    lasso = fit(twins).coef
    assert lasso[0] * lasso[5] >= 0
    close(lasso[0] + lasso[5], SLOPES[0])
    close(fit(twins, l1_ratio=0.5).coef[[0, 5]], 1.00260)
    close(fit(twins, alpha=0).coef[[0, 5]], fit(alpha=0).coef[0] / 2)
    logistic = fit(X, y > 0, 0, loss="logistic").coef[0]
    close(fit(twins, y > 0, 0, loss="logistic").coef[[0, 5]], logistic / 2)


def test_alphas_are_answered_in_their_order():
    path = fit_path(X, y, alphas=[0.01, 1, 0, 0.505, 1])
    assert_array_equal(path.alphas, [0.01, 1, 0, 0.505, 1])
    close(path.coef, [fit(alpha=alpha).coef for alpha in path.alphas])
    close(path.coef[3], [1.33718, -0.237600, 0, 0, 0])


@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax"])
def test_alphas_far_above_the_first(loss, stored):
    path = fit_path(stored(NOISE), y > 0, loss, alphas=[1e6, 1e3, 0.05], tol=1e-14)
    assert not path.coef[:2].any()
    close(path.coef[2], fit(NOISE, y > 0, 0.05, loss=loss).coef)


def test_no_l1_term():
    close(fit(alpha=1, l1_ratio=0).coef[0], 0.965579)
    close(fit(penalty_factor=np.zeros(5)).coef, fit(alpha=0).coef)


def test_separable_classes(stored):
    x, labels = stored([[-1.0], [-1], [1], [1]]), [0, 0, 1, 1]
    close(fit(x, labels, 0.01, loss="logistic").coef, np.log(99))
    close(fit(x, labels, 0.01, loss="logistic", l1_ratio=0).coef, 3.35928)
    for loss in ("logistic", "softmax"):
        for options in ({"alpha": 0}, {"penalty_factor": [0]}):
            with pytest.raises(ConvergenceError, match="No optimum exists"):
                fit(x, labels, loss=loss, **options)
    close(fit(x, labels, 0, loss="logistic", bounds=(-5, 5)).coef, 5)


def test_many_columns_that_separate(stored):
    with pytest.raises(ConvergenceError, match="No optimum exists"):
        fit(stored(np.c_[NOISE, NOISE**2, NOISE**3]), y > 0, 0, loss="logistic")


def test_one_rare_level_among_many_that_separates():
    levels, labels = np.arange(6000) // 4, np.arange(6000) % 2
    columns = sparse.csc_array((np.ones(6000), (np.arange(6000), levels)))
    close(fit(columns, labels, 0, loss="logistic").coef, 0)
    labels[:4] = 1
    with pytest.raises(ConvergenceError, match="No optimum exists"):
        fit(columns, labels, 0, loss="logistic", intercept=False)


def test_one_level_that_separates():
    labels = y + 2 * NOISE[:, 0] > 0
    level = labels & (np.arange(60) < 6)
    with pytest.raises(ConvergenceError, match="No optimum exists"):
        fit(np.c_[X, level], labels, 0, loss="logistic")
    with pytest.raises(ConvergenceError, match="No optimum exists"):
        fit(np.c_[X, level], np.where(level, 0, w + 1), 0, loss="poisson")


@pytest.mark.parametrize("loss", ["logistic", "softmax"])
def test_probabilities_and_loss_stay_finite(loss):
    model = fit(X, y > 0, loss=loss)
    assert np.isfinite(model.predict(1e4 * X)).all()
    assert np.isfinite(model.loss.value(model.loss.from_codes(w % 2), model.scores(1e4 * X))).all()


def test_poisson_with_huge_counts():
    result = fit([[0], [0], [3000], [3000]], [1, 3, 1e6, 3e6], 0, loss="poisson")
    assert_allclose([result.intercept, *result.coef], [np.log(2), np.log(1e6) / 3000], 1e-6)


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({}, 1.57923),
        ({"weights": w}, 1.76213),
        ({"penalty_factor": [0, 1, 2, 1, 1]}, 0.840626),
        ({"intercept": False, "standardize": False}, 1.32783),
        ({"y": np.floor(np.exp(y / 3)), "loss": "poisson", "offset": X[:, 4]}, 0.878553),
    ],
)
def test_first_alpha(options, first):
    close(fit_path(X, **{"y": y} | options).alphas[0], first)


def test_ridge_grid_spans_null_to_unpenalised():
    sizes = np.linalg.norm(fit_path(X, y, l1_ratio=0).coef, axis=1)
    assert_allclose(sizes[[0, -1]] / np.linalg.norm(fit(alpha=0).coef), [0, 1], atol=0.01)


@pytest.mark.parametrize("columns", [X, np.c_[X, NOISE[:, :60]]], ids=["tall", "wide"])
def test_integer_weights_are_repeated_rows(columns, stored):
    repeated = fit_path(stored(np.repeat(columns, w, 0)), np.repeat(y, w))
    for weights in (w, w * 1e-12):
        path = fit_path(stored(columns), y, weights=weights)
        close(path.alphas, repeated.alphas)
        close(path.coef, repeated.coef)


def test_rows_of_zero_weight_change_nothing(stored):
    spoilt = np.where(w[:, None] == 0, 1e200, X)
    close(fit(stored(spoilt), weights=w).coef, [1.98706, -0.764210, 0.410097, 0, 0])


def test_offsets():
    close(fit(offset=X[:, 4]).coef, fit(y=y - X[:, 4]).coef)
    low, high = (fit(y=w, alpha=0.01, loss="poisson", offset=X[:, 4] + k) for k in (0, 5))
    close([*high.coef, high.intercept + 5], [*low.coef, low.intercept])
    with pytest.raises(ValueError, match="offset"):
        low.predict(X)


def test_one_column_and_two_rows():
    close(fit(X[:, :1]).coef, 1.75669)
    close([fit([[0], [1]], [0, 1]).intercept, *fit([[0], [1]], [0, 1]).coef], [0.1, 0.8])


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize("columns", [X, NOISE, X[:1]], ids=["tall", "wide", "one row"])
def test_constant_y(columns, loss, l1_ratio, stored):
    path = fit_path(stored(columns), np.full(len(columns), 0.1), loss, l1_ratio)
    assert np.isfinite(path.alphas).all() and np.isfinite(path.optimality).all()
    assert_allclose(path.coef, 0, atol=1e-12)
    close(path.predict(columns), 0.1)


@pytest.mark.parametrize("column", [np.full(60, 0.1), np.zeros(60), np.where(w > 0, 0.1, 7)])
@pytest.mark.parametrize("alpha", [0.1, 0])
def test_constant_column(column, alpha, stored):
    result = fit(stored(np.c_[X, column]), alpha=alpha, weights=w)
    assert result.coef[5] == 0
    close(result.coef[:5], fit(alpha=alpha, weights=w).coef)


def test_column_of_ones_stands_for_the_intercept():
    result = fit(np.c_[X, np.ones(60)], intercept=False)
    close(result.coef, [*SLOPES, LEVEL])


def test_sparse_forms_are_read_and_left_alone():
    S = sparse.csc_matrix(X)
    doubled = sparse.csc_matrix((np.repeat(S.data / 2, 2), np.repeat(S.indices, 2), 2 * S.indptr))
    unsorted = sparse.csc_array((X[::-1].T.ravel(), S.indices[::-1].astype("i8"), S.indptr))
    for form in (doubled, unsorted, sparse.coo_array(X), sparse.csr_array(X), sparse.lil_matrix(X)):
        before = form.data.copy()
        close(fit(form).coef, SLOPES)
        close(fit(form).predict(form), fit().predict(X))
        assert_array_equal(form.data, before)


def test_inputs_may_be_read_only_and_results_are():
    arrays = {"X": X, "y": y, "weights": w + 1.0, "offset": y / 2, "alphas": np.array([0.1, 1])}
    arrays = {name: values.copy() for name, values in arrays.items()}
    path = fit_path(**arrays)
    for values in arrays.values():
        assert values.flags.writeable
        values.flags.writeable = False
    assert_array_equal(fit_path(**arrays).coef, path.coef)
    with pytest.raises(ValueError, match="read-only"):
        path.coef[0, 0] = 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": spoil(X, 3, 2, np.nan)}, r"X\[3, 2\] is NaN"),
        ({"X": spoil(X, 0, 2, np.inf), "weights": w}, r"X\[0, 2\] is inf"),
        ({"X": sparse.csr_array(spoil(X, 3, 2, np.inf))}, r"X\[3, 2\] is inf"),
        ({"X": spoil(NOISE, 0, 9, np.inf)}, r"X\[0, 9\] is inf"),
        ({"X": X * 1e200}, "overflow"),
        ({"X": X[:, 0]}, "reshape"),
        ({"X": X[:0], "y": y[:0]}, "at least one row"),
        ({"X": X.astype(complex)}, "real numbers"),
        ({"y": y[1:]}, "y has the shape"),
        ({"y": np.r_[np.nan, y[1:]]}, r"y\[0\] is NaN"),
        ({"y": ["a", "b"] * 30}, "logistic"),
        ({"y": np.ones(60), "loss": "logistic"}, "only one class"),
        ({"y": w, "loss": "logistic"}, "softmax"),
        ({"y": ["a", "b", None] * 20, "loss": "logistic"}, "missing"),
        ({"loss": "poisson"}, "negative"),
        ({"y": 0 * w, "loss": "poisson"}, "positive count"),
        ({"loss": "gaussian"}, "'gaussian' is unknown.*'squared'"),
        ({"weights": w - 1}, r"weights\[0\] is negative"),
        ({"weights": 0 * w}, "all zero"),
        ({"offset": y[1:]}, "offset has the shape"),
        ({"l1_ratio": np.nan}, "l1_ratio"),
        ({"alphas": [-1]}, "alphas has the negative"),
        ({"alphas": 0}, r"alphas=\[0\]"),
        ({"alphas": []}, "one or more"),
        ({"penalty_factor": [1, 1]}, "penalty_factor has the shape"),
        ({"penalty_factor": -1}, "negative"),
        ({"bounds": (1, 0)}, "bounds"),
        ({"tol": 0}, "tol"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fit_path(**{"X": X, "y": y} | options)


def test_float32_rows_are_scored_in_float64():
    rows, path = np.tile(X + 1e4, (500, 1)).astype("f4"), fit_path(X, y, alphas=3)
    assert_allclose(path.predict(rows), path.predict(rows.astype(float)), rtol=1e-13)


def test_y_as_a_column():
    close(fit(y=y[:, None]).coef, SLOPES)


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, lambda d: pl.DataFrame(d).to_arrow()]
)
def test_columns_are_matched_by_name(frame):
    columns = dict(zip("abcde", X.T, strict=True))
    model = fit(frame(columns))
    assert model.names == tuple("abcde")
    shuffled = {"extra": ["text"] * 60} | dict(reversed(columns.items()))
    close(model.predict(frame(shuffled)), fit().predict(X))
    with pytest.raises(ValueError, match="lacks the column 'e'"):
        model.predict(frame({name: columns[name] for name in "abcd"}))
    with pytest.raises(ValueError, match="'extra' holds"):
        fit(frame(shuffled))
    with pytest.raises(ValueError, match="several columns named 'a'"):
        model.predict(pd.DataFrame(np.c_[X, y], columns=list("abcdea")))
    with pytest.raises(ValueError, match="4 columns"):
        model.predict(X[:, :4])


@pytest.mark.parametrize("labels", [[0, 1], [-1, 1], ["no", "yes"], [False, True], [0.5, 2.5]])
@pytest.mark.parametrize("wrap", [np.array, pd.Series, pd.Categorical, pl.Series])
def test_labels_come_back_as_given(labels, wrap):
    reference = fit(y=y > 0, loss="logistic").predict(X)
    model = fit(y=wrap([labels[int(v > 0)] for v in y]), loss="logistic")
    close(model.predict(X), reference)
    assert model.classify(X).tolist() == [labels[int(p > 0.5)] for p in reference]


@pytest.mark.parametrize("classes", [3, 4])
def test_softmax_follows_one_rule(classes):
    labels = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    lasso, ridge = (fit(y=labels, alpha=0.01, loss="softmax", l1_ratio=r) for r in (1, 0))
    close([lasso.intercept.sum(), *ridge.coef.sum(axis=0)], 0)
    ordered = np.sort(lasso.coef, axis=0)
    assert np.all((ordered[(classes - 1) // 2] <= 0) & (ordered[classes // 2] >= 0))
    close(fit(y=-labels, alpha=0.01, loss="softmax").coef[::-1], lasso.coef)


def test_two_class_softmax_ridge_is_logistic_at_half_alpha():
    softmax = fit(y=y > 0, alpha=0.2, loss="softmax", l1_ratio=0)
    close(softmax.predict(X)[:, 1], fit(y=y > 0, loss="logistic", l1_ratio=0).predict(X))
