"""Agreement with glmnet's output, which glmnet/make.R stores."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from shrinkpath import fit_path

FOLDER = Path(__file__).parent / "glmnet"
INPUTS, FITS = pd.read_csv(FOLDER / "inputs.csv"), pd.read_csv(FOLDER / "fits.csv")
X = INPUTS.filter(regex="^x").to_numpy()
INF = np.inf

WEIGHTS = {"weights": INPUTS["weights"].to_numpy()}
OFFSET = {"offset": INPUTS.filter(like="offset").to_numpy()}
FACTORS = {"penalty_factor": [1, 0, 2, 0.5, 1, 3, 1, 1]}
BOUNDS = {
    "bounds": ([-0.05, -INF, 0, -0.2, 0, -INF, -1, 0], [0.3, INF, INF, 0.2, 0.02, 0, 1, INF]),
}
CASES = {
    "lasso": {},
    "elastic net": {"l1_ratio": 0.4},
    "ridge": {"l1_ratio": 0},
    "weights": WEIGHTS,
    "offset": OFFSET,
    "factors": FACTORS,
    "bounds": BOUNDS,
    "raw scale": {"standardize": False},
    "no intercept": {"standardize": False, "intercept": False},
    "everything": {"l1_ratio": 0.4} | WEIGHTS | OFFSET | FACTORS | BOUNDS,
}


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("loss", ["squared", "logistic", "poisson", "softmax"])
def test_fit_equals_glmnets(loss, case, storage):
    options = dict(CASES[case])
    if "offset" in options and loss != "softmax":
        options["offset"] = options["offset"][:, 0]
    stored = FITS[(FITS["loss"] == loss) & (FITS["case"] == case)]
    alphas = stored["alpha"].unique()
    theirs = stored.filter(regex="^b").to_numpy().reshape(-1, len(alphas), 9).swapaxes(0, 1)

    path = fit_path(storage(X), INPUTS[loss], loss=loss, alphas=alphas, tol=1e-12, **options)

    ours = np.concatenate([path.intercept[..., None], path.coef], axis=-1).reshape(theirs.shape)
    if loss == "softmax":  # an unpenalised term is fixed only up to a shift of all the classes
        free = np.r_[0, options.get("penalty_factor", np.ones(8))] == 0
        ours, theirs = (b - free * b.mean(axis=1, keepdims=True) for b in (ours, theirs))
    units = np.r_[1, X.std(axis=0)]
    assert_allclose(ours * units, theirs * units, rtol=0, atol=2e-5)
    assert_array_equal(ours[..., 1:] == 0, theirs[..., 1:] == 0)
