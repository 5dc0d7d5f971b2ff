import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from shrinkpath.tables.cells.levels import read_levels
from shrinkpath.tables.terms.encoding import Encoding
from shrinkpath.tables.terms.summaries import merge, summarise


def variables(**columns):
    return {
        (name, ""): read_levels(pa.array(cells))
        if isinstance(cells[0], str)
        else np.array(cells, float)
        for name, cells in columns.items()
    }


def learn(**columns):
    return Encoding.learn(summarise(variables(**columns)))


@pytest.mark.parametrize("levels", [4, 1200])
def test_the_design_matches_pandas(levels):
    rng = np.random.default_rng(0)
    g = [f"g{code}" for code in [*range(levels)] * 3 + [0] * 9]
    x = np.where(rng.random(len(g)) < 0.2, np.nan, rng.normal(size=len(g)))
    encoding = learn(x=x, g=g, constant=np.full(len(g), 0.1))
    expected = pd.get_dummies(pd.DataFrame({"g": g}), prefix_sep=" = ").drop(columns="g = g0")
    expected = expected.assign(**{"x": np.nan_to_num(x, nan=np.nanmean(x)), "x is missing": x != x})
    names = [term.name for term in encoding.terms()]
    assert sorted(names) == sorted(expected.columns)

    design = encoding.design(variables(x=x, g=g))
    assert sparse.issparse(design) == (levels > 1000)
    assert_allclose(sparse.csc_array(design).toarray(), expected[names].to_numpy(float))
    coef = rng.normal(size=(encoding.width, 2))
    assert_allclose(
        encoding.scores(variables(x=x, g=g), [0.0] * coef.shape[1], coef.T), design @ coef
    )


def test_a_new_or_empty_level_gets_the_average_effect():
    encoding = learn(g=["a"] * 10 + ["b"] * 6 + ["c"] * 4)
    new = variables(g=["c", "A ", "d", "", "d", "b"])
    effects = encoding.scores(new, 0.0, [[10.0, 100.0]])
    assert_allclose(effects[:, 0], [100, 0, 23, 23, 23, 10])
    assert_allclose(encoding.complete_design(new) @ [10, 100], effects[:, 0])
    told = []
    encoding.report_new_levels(new, told.append)
    assert '"d", "(missing)" in 3 rows' in told[0]


def test_rare_levels_share_one_effect():
    encoding = learn(g=["a"] * 5 + ["b"] * 3 + ["c", "d", "d"])
    assert [term.name for term in encoding.terms()] == ["g = b", "g = (2 rare levels)"]
    assert_array_equal(encoding.design(variables(g=["c", "d", "a"])), [[0, 1], [0, 1], [0, 0]])


def test_a_code_that_lost_its_zeros_is_matched_unless_that_is_ambiguous():
    encoding = learn(g=["x"] * 4 + ["020", "01", "001"] * 3)
    told = []
    encoding.report_new_levels(variables(g=["20", "1", "01"]), told.append)
    assert 'has "1" in 1 row' in told[0]


def test_summaries_of_parts_merge_to_those_of_the_whole():
    rng = np.random.default_rng(1)
    x, weights = 1e9 + rng.normal(size=90), rng.uniform(0.5, 2, 90)
    x[:12] = np.nan
    g = ["only here"] * 5 + list(rng.choice(list("abc"), 85))
    parts = [slice(0, 10), slice(10, 11), slice(11, 90)]
    merged = merge(*(summarise(variables(x=x[p], g=g[p]), weights[p]) for p in parts))

    number = merged["x", ""]
    assert (number.missing, number.low, number.high) == (12, np.nanmin(x), np.nanmax(x))
    assert_allclose(number.mean - 1e9, np.average(x[12:] - 1e9, weights=weights[12:]), atol=1e-6)
    assert_allclose(number.sd**2, np.cov(x[12:] - 1e9, aweights=weights[12:], ddof=0), rtol=1e-6)
    for label, rows, weight in merged["g", ""].levels.values():
        assert rows == g.count(label)
        assert_allclose(weight, weights[np.array(g) == label].sum())
