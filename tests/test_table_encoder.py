import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from shrinkpath import PathRegressor, TableEncoder


def raw(rows=120, levels=3):
    rng = np.random.default_rng(0)
    level = np.append(np.zeros(20, int), np.arange(rows - 20) % levels)
    size = rng.uniform(500, 2000, rows).round()
    table = {"id": range(rows), "city": [f"c{k}" for k in level], "size": size}
    return pd.DataFrame(table), size / 100 + 5 * (level == 1) + rng.normal(size=rows)


@pytest.mark.parametrize(("rows", "levels"), [(120, 3), (1220, 400)])
def test_the_outputs_match_pandas(rows, levels):
    table, _ = raw(rows, levels)
    encoder = TableEncoder().fit(table.assign(size=table["size"].map("${:,.0f}".format)))
    expected = pd.get_dummies(table, prefix_sep=" = ")[encoder.get_feature_names_out()]
    found = encoder.transform(pl.from_pandas(table))
    assert sparse.issparse(found) == (levels > 100)
    assert_allclose(sparse.csr_array(found).toarray(), expected.to_numpy(float))
    assert encoder.groups_.tolist() == ["city"] * (levels - 1) + ["size"]
    assert encoder.left_out_ == {"id": "an identifier"}
    with pytest.warns(UserWarning, match="not seen in training"):
        new = encoder.transform({"city": ["new"], "size": [None]})
    assert_allclose(sparse.csr_array(new).toarray()[0], expected.mean())


def test_it_works_in_a_pipeline():
    table, y = raw()
    pipeline = make_pipeline(TableEncoder(), PathRegressor(alpha=0.01))
    assert cross_val_score(pipeline.set_output(transform="pandas"), table, y).min() > 0.9


def test_doubtful_marks_and_dates_can_be_settled():
    table = {"size": ["1,250", "2,500"], "day": ["01/02/1970", "02/02/1970"]}
    size, years = TableEncoder(decimal=",", dates="dmy").fit_transform(table).T
    assert size.tolist() == [1.25, 2.5]
    assert ((years - 1970) * 365.25).round().tolist() == [31, 32]
