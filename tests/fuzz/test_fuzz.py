"""The quick run, and proof that the judge can tell a wrong fit."""

from dataclasses import replace

import pytest

from fuzz import judge as judging
from fuzz.cases import named
from fuzz.catalogue import EDGES, LOSSES
from fuzz.judge import judge
from shrinkpath import fit_path


@pytest.mark.parametrize("name", [f"small-{seed}" for seed in range(130)])
def test_a_mixture_of_everything(name):
    judge(named(name))


@pytest.mark.parametrize("place", [k for k, edge in enumerate(EDGES) if not edge.slow])
def test_both_sides_of_a_size_threshold(place):
    for seed in range(2):
        judge(named(f"edge-{place}-{seed}"))


@pytest.mark.parametrize("loss", LOSSES)
def test_the_judge_refuses_coefficients_that_are_one_percent_off(loss, monkeypatch):
    def spoilt(**arguments):
        path = fit_path(**arguments)
        return replace(path, coef=1.01 * path.coef)

    monkeypatch.setattr(judging, "fit_path", spoilt)
    cases = (named(f"small-{seed}") for seed in range(500))
    with pytest.raises(AssertionError, match=r"gains|not stationary"):
        for case in cases:
            if case.loss == loss and not {"bounds", "budgets"} & set(case.options):
                judge(case)
