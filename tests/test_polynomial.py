import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from shrinkpath import Polynomial, fit_path


def test_degree_twenty_on_raw_years():
    year = np.arange(1950.0, 2021)[:, None]
    basis = Polynomial.learn(year, 20)
    assert np.linalg.cond(basis.expand(year)) < 20
    fit = fit_path(basis.expand(year), ((year - 1985) / 35) ** 20, alphas=[0])[0]
    assert_allclose(
        fit.predict(basis.expand(year + 0.5)), ((year[:, 0] - 1984.5) / 35) ** 20, 0, 1e-12
    )


def test_a_cubic_in_raw_years_has_its_exact_coefficients():
    year = np.arange(1990.0, 2021)[:, None]
    basis = Polynomial.learn(year, 3)
    fit = fit_path(basis.expand(year), ((year - 2005) / 10) ** 3, alphas=[0])[0]
    assert_allclose(
        np.append(*basis.monomials(fit)), [-8060150.125, 12060.075, -6.015, 0.001], 1e-12
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_monomials_give_the_fits_scores(form):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 3, (80, 3))
    basis = Polynomial.learn(form(X), 2, [2, 0], interactions=True)
    assert basis.terms == ("x1", "x0", "x2", "x0^2", "x0 x2", "x2^2")
    assert sparse.issparse(basis.expand(form(X))) == sparse.issparse(form(X))
    path = fit_path(basis.expand(form(X)), rng.integers(3, size=80), "softmax", 0, [1, 0.1])
    a, b, c = (new := rng.uniform(-2, 4, (5, 3))).T
    intercept, coef = basis.monomials(path)
    scores = coef @ [b, a, c, a * a, a * c, c * c] + intercept[..., None]
    assert_allclose(scores.swapaxes(1, 2), path.scores(basis.expand(new)))


def test_a_frame_is_matched_by_name_and_few_values_get_few_powers():
    frame = pd.DataFrame({"age": np.arange(9.0), "flag": np.arange(9) % 2, "one": 1.0, "z": 2.0})
    basis = Polynomial.learn(frame, 3, ["age", "flag", "one"])
    assert basis.terms == ("z", "age", "flag", "one", "age^2", "age^3")
    assert_allclose(basis.expand(frame.iloc[3:4, ::-1]), basis.expand(frame)[3:4])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0,), "degree is 0"),
        ((2.5,), "degree is 2.5"),
        ((2, ["age"]), "columns has 'age'"),
        ((2, [30]), "columns has 30"),
        ((9, None, True), "past the limit"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Polynomial.learn(np.eye(30), *arguments)
