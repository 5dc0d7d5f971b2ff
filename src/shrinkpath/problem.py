"""Users' arguments, checked once. Everything below trusts a `Problem`."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy import ndarray
from scipy import sparse

from .design import DenseDesign, Design, Moments, SparseDesign
from .design.sharded import ShardedDesign, as_shards, is_sharded
from .design.sparse import canonical
from .inputs import Names, as_matrix, as_offset, as_weights, require_aligned, require_finite
from .losses import Classifier, Loss, as_loss
from .penalty import Penalty, Terms, as_penalty
from .threads import cached_property


@dataclass(frozen=True, eq=False)
class Problem:
    """A loss and a penalty on some data: everything but alpha."""

    design: Design
    loss: Loss
    penalty: Penalty
    tol: float
    names: Names

    @cached_property
    def terms(self) -> Terms:
        """The penalty on this design's scale."""
        _, scale, deviation, spread = self.design.scaling
        unscaled = (deviation == 0) & self.design.standardize
        return self.penalty.terms(scale, spread == 0, unscaled, self.loss.outputs)

    def reweighted(self, multipliers: ndarray, moments: Moments | None = None) -> "Problem":
        """The problem on a fold or a resample, standardised from its own rows."""
        design = self.design.reweighted(multipliers, moments)
        return replace(self, design=design.softened(self.loss.soften))


def pose(
    X: Any,
    y: Any,
    *,
    loss: str | Loss = "squared",
    l1_ratio: float = 1.0,
    power: float | None = None,
    weights: Any = None,
    offset: Any = None,
    penalty_factor: Any = None,
    bounds: Any = None,
    standardize: bool = True,
    intercept: bool = True,
    tol: float = 1e-6,
) -> Problem:
    """Check the arguments, which `fit_path` describes."""
    for name, flag in (("standardize", standardize), ("intercept", intercept)):
        if not isinstance(flag, bool | np.bool_):
            raise ValueError(f"{name} is {flag!r}. Use True or False.")
    if not isinstance(tol, Real) or not 0 < tol < 1:
        raise ValueError(f"tol must be in (0, 1), got {tol!r}. The default is 1e-6.")
    require_aligned(X=X, y=y, weights=weights, offset=offset)
    if is_sharded(X):
        shards = as_shards(X, y, weights, offset, isinstance(as_loss(loss), Classifier))
        penalty = as_penalty(shards.columns, l1_ratio, power, penalty_factor, bounds, shards.names)
        sharded = ShardedDesign.of(shards, as_loss(loss), bool(standardize), bool(intercept))
        return Problem(sharded, sharded.loss, penalty, float(tol), shards.names)
    X, names = as_matrix(X)
    n, p = X.shape
    if not (n and p):
        raise ValueError(f"X has the shape {X.shape}. Give at least one row and one column.")
    penalty = as_penalty(p, l1_ratio, power, penalty_factor, bounds, names)

    kind: type[Design]
    if sparse.issparse(X):
        kind, X = SparseDesign, canonical(X)
    else:
        kind, X = DenseDesign, X if X.flags.forc and X.flags.aligned else X.copy(order="K")
    if weights is None:
        rows, shares, total = np.arange(n), np.full(n, 1 / n), float(n)
    else:
        given = as_weights(weights, n)
        shares = given / given.max()
        rows, total = np.flatnonzero(shares), float(shares.sum()) * float(given.max())
        shares = shares[rows] / shares.sum()
        if len(rows) < n:  # no pass will read the other rows
            require_finite(X, "X")
    bound_loss, target = as_loss(loss).encode(y, n, rows)
    if offset is not None:
        offset = as_offset(offset, n, bound_loss.outputs, bound_loss.classes)[rows]
    design = kind(X, rows, target, shares, total, offset, bool(standardize), bool(intercept))
    return Problem(design, bound_loss, penalty, float(tol), names)
