"""Polynomial features, in Chebyshev's basis on each column's training range."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from numbers import Integral
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.polynomial import Chebyshev, chebyshev
from numpy.polynomial import Polynomial as Monomials
from scipy import sparse

from .inputs import Names, as_matrix, require_finite
from .results import Fit, Path

MOST_DEGREE = 100
_MOST_TERMS = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class Polynomial:
    """An expansion of some columns to a degree. Make one with `Polynomial.learn`.

    The expanded X has the other columns first, as they were, and then the terms by rising degree.

    Examples
    --------
    >>> from shrinkpath import fit_path
    >>> year = np.arange(1990.0, 2021)[:, None]
    >>> basis = Polynomial.learn(year, 3)
    >>> fit = fit_path(basis.expand(year), ((year - 2005) / 10) ** 3, alphas=[0])[0]
    >>> basis.terms, basis.monomials(fit)[1].round(3).tolist()
    (('x0', 'x0^2', 'x0^3'), [12060.075, -6.015, 0.001])
    """

    width: int  # of X
    names: Names  # of X's columns
    columns: ndarray  # the chosen ones
    low: ndarray
    high: ndarray
    exponents: ndarray  # (terms, chosen columns)

    @staticmethod
    def learn(X: Any, degree: int, columns: Any = None, interactions: bool = False) -> "Polynomial":
        """Learn the chosen columns' ranges from training rows.

        Parameters
        ----------
        X : array, sparse matrix or numeric data frame
        degree : int
            The highest power. A column with k distinct values stops at k - 1, which fits them all.
        columns : list of positions or names, optional
            By default, all.
        interactions : bool
            Also multiply chosen columns by each other, up to that total degree.
        """
        if not isinstance(degree, Integral) or not 1 <= int(degree) <= MOST_DEGREE:
            raise ValueError(f"degree is {degree!r}. Use a whole number from 1 to {MOST_DEGREE}.")
        X, names = as_matrix(X)
        if not X.shape[0]:
            raise ValueError(f"X has the shape {X.shape}. Give at least one row.")
        require_finite(X, "X")
        chosen = _positions(columns, names, X.shape[1])
        count = (
            math.comb(len(chosen) + degree, degree) - 1 if interactions else len(chosen) * degree
        )
        if count > _MOST_TERMS:
            raise ValueError(
                f"degree={degree} in {len(chosen)} columns gives {count:,} terms, past the limit "
                f"of {_MOST_TERMS:,}. Use a lower degree, or choose fewer columns."
            )
        values = np.sort(_dense(X, chosen), axis=0)
        most = np.maximum(np.count_nonzero(np.diff(values, axis=0), axis=0), 1)
        exponents = np.zeros((count, len(chosen)), np.int8)
        for row, factors in zip(
            exponents, _products(len(chosen), degree, interactions), strict=True
        ):
            np.add.at(row, list(factors), 1)
        exponents = exponents[(exponents <= most).all(axis=1)]
        return Polynomial(X.shape[1], names, chosen, values[0].copy(), values[-1].copy(), exponents)

    @property
    def others(self) -> ndarray:
        """The positions in X of the columns that stay as they are."""
        return np.setdiff1d(np.arange(self.width), self.columns)

    @property
    def degrees(self) -> ndarray:
        """Each expanded column's degree. As penalty factors, their squares favour smooth fits."""
        return np.append(np.ones(len(self.others), int), self.exponents.sum(axis=1))

    @property
    def terms(self) -> tuple[str, ...]:
        """The monomial that leads each expanded column."""
        names = self.names or [f"x{j}" for j in range(self.width)]
        products = (
            " ".join(
                names[self.columns[j]] + f"^{row[j]}" * int(row[j] > 1) for j in row.nonzero()[0]
            )
            for row in self.exponents
        )
        return (*(names[j] for j in self.others), *products)

    def expand(self, X: Any) -> Any:
        """The features of any rows. They are sparse if X is."""
        X, _ = as_matrix(X, self.names)
        if X.shape[1] != self.width:
            raise ValueError(f"X has {X.shape[1]} columns. Give the {self.width} that were learnt.")
        require_finite(X, "X")
        terms = np.ones((len(self.exponents), X.shape[0]))
        for j, x in enumerate(_dense(X, self.columns).T):
            exponent = self.exponents[:, j]
            table = _chebyshev(x, self.low[j], self.high[j], int(exponent.max())).T
            terms[exponent > 0] *= table[exponent[exponent > 0] - 1]
        if sparse.issparse(X):
            return sparse.hstack([X.tocsc()[:, self.others], sparse.csc_array(terms.T)], "csc")
        return np.hstack([X[:, self.others], terms.T]) if len(self.others) else terms.T

    def monomials(self, fit: Fit | Path) -> tuple[Any, ndarray]:
        """The intercept, and the ordinary coefficients of `terms`, of a fit to expanded rows.

        They are for reading. At a high degree they cancel, so predict with the fit itself.
        """
        if fit.coef.shape[-1] != len(self.degrees):
            raise ValueError(
                f"fit has {fit.coef.shape[-1]} coefficients, but this expansion has "
                f"{len(self.degrees)} columns. Give a fit to what `expand` returned."
            )
        return in_monomials(self, fit.intercept, fit.coef)

    def __repr__(self) -> str:
        return (
            f"Polynomial(degree {self.degrees.max()}, {self.width} to {len(self.degrees)} columns)"
        )


def in_monomials(basis: Polynomial, intercept: Any, coef: ndarray) -> tuple[Any, ndarray]:
    """`Polynomial.monomials` of an intercept and coefficients, with any leading axes."""
    kept = len(basis.others)
    rows = [tuple(row) for row in basis.exponents.tolist()] + [(0,) * len(basis.columns)]
    place = {row: kept + t for t, row in enumerate(rows)}
    coef = np.concatenate([coef, np.asarray(intercept)[..., None]], axis=-1)
    for j, exponent in enumerate(basis.exponents.T):  # change one column's basis at a time
        table = _monomial_table(basis.low[j], basis.high[j], int(exponent.max()))
        before, involved = coef.copy(), np.flatnonzero(exponent)
        coef[..., kept + involved] = 0
        for t in involved:
            lower = [place[(*rows[t][:j], k, *rows[t][j + 1 :])] for k in range(rows[t][j] + 1)]
            coef[..., lower] += before[..., kept + t, None] * table[rows[t][j], : len(lower)]
    return coef[..., -1][()], coef[..., :-1]


def _chebyshev(x: ndarray, low: float, high: float, degree: int) -> ndarray:
    """T₁ to T_degree of x, as (n, degree). Each stays within ±1 while x is in [low, high]."""
    return chebyshev.chebvander((x - (low + high) / 2) / ((high - low) / 2 or 1.0), degree)[:, 1:]


def _monomial_table(low: float, high: float, degree: int) -> ndarray:
    """The matrix whose row k holds T_k's coefficients of 1, x, x² and so on."""
    domain = (low, high) if low < high else (low - 1, low + 1)
    table = np.zeros((degree + 1, degree + 1))
    for k in range(degree + 1):
        coef = Chebyshev.basis(k, domain).convert(kind=Monomials).coef
        table[k, : len(coef)] = coef
    return table


def _products(count: int, degree: int, interactions: bool) -> Iterable[tuple[int, ...]]:
    for d in range(1, degree + 1):
        if interactions:
            yield from combinations_with_replacement(range(count), d)
        else:
            yield from ((j,) * d for j in range(count))


def _dense(X: Any, columns: ndarray) -> ndarray:
    return (X.tocsc()[:, columns].toarray() if sparse.issparse(X) else X[:, columns]).astype(float)


def _positions(columns: Any, names: Names, width: int) -> ndarray:
    if columns is None:
        return np.arange(width)
    known: dict[Any, int] = {j: j for j in range(width)} | {n: j for j, n in enumerate(names or ())}
    wanted = [columns] if np.ndim(columns) == 0 else list(columns)
    unknown = [c for c in wanted if isinstance(c, bool | np.bool_) or c not in known]
    if unknown or not wanted:
        raise ValueError(
            f"columns has {repr(unknown[0]) if unknown else 'nothing'}, which is no column of X. "
            f"Give positions from 0 to {width - 1}, or a data frame's names."
        )
    return np.unique([known[c] for c in wanted])
