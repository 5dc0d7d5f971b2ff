import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from shrinkpath.cli import app
from shrinkpath.study.experiment import Study


def test_high_degrees_overfit_and_a_penalty_tames_them():
    study = Study()
    (x, y), fits = study.train, study.least_squares
    assert_allclose(fits[2].coefficients, np.polyfit(x[:, 0], y, 3)[::-1])
    assert_allclose(study.by_degree.mean, [fit.validation for fit in fits], rtol=1e-4)
    assert (np.diff(study.by_degree.training) <= 0).all() and 3 <= study.by_degree.degree <= 9
    assert (
        fits[-1].validation > 5 * study.by_degree.mean.min()
        and np.abs(fits[-1].coefficients).max() > 1e9
    )
    assert all(
        fit.validation < 0.03 and np.abs(fit.coefficients).max() < 1e3 for fit in study.tamed
    )


def test_the_command_prints_the_table_and_writes_the_page(tmp_path):
    page = tmp_path / "study.html"
    result = CliRunner().invoke(app, ["study", "--report", str(page), "--points", "25"])
    assert result.exit_code == 0 and "25 training" in result.stdout and "x^20" in result.stdout
    assert page.read_text("utf-8").count("<svg") == 5


@pytest.mark.parametrize("option", [["--points", "5"], ["--noise", "-1"], ["--seed", "-1"]])
def test_a_bad_option_is_named(option):
    result = CliRunner().invoke(app, ["study", *option])
    assert result.exit_code == 2 and f"{option[0][2:]} is {option[1]}" in result.output
