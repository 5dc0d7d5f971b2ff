"""Piecewise-linear losses as linear and quadratic programs, for HiGHS to solve."""

import highspy
import numpy as np
from oracles import Oracle
from scipy import optimize, sparse


class ProgramOracle(Oracle):
    """`loss` is "absolute", "hinge" or a quantile's level."""

    def __init__(self, X, y, loss, **options):
        super().__init__(X, y, loss, **options)
        y, ones = self.y[:, 0], np.ones(len(y))
        if loss == "hinge":
            self.kink, self.over, self.under = 2 * y - 1, 1 - y, y
        else:
            over, under = (1, 1) if loss == "absolute" else (1 - loss, loss)
            self.kink, self.over, self.under = y, over * ones, under * ones
        self.kink = self.kink - self.offset[:, 0]

    def rows(self, coef, intercept):
        error = self.X @ coef + intercept - self.kink
        return np.where(error > 0, self.over, -self.under) * error, None

    def minimum(self, alpha):
        """The objective at HiGHS's solution. Its variables are c, |c|, b0 and the errors' parts."""
        Z, (n, p), scale = self.Z, self.Z.shape, np.where(self.used, self.scale, 1)
        eye, rows = sparse.eye(p), sparse.eye(n)
        matrix = sparse.bmat(
            [
                [Z, None, np.ones((n, 1)), -rows, rows],
                [eye, eye, None, None, None],
                [-eye, eye, None, None, None],
            ],
            "csc",
        )
        l1, l2 = alpha * self.factor * self.l1_ratio, alpha * self.factor * (1 - self.l1_ratio)
        cost = n * np.r_[np.zeros(p), l1, 0, self.w * self.over, self.w * self.under]
        level = np.inf if self.intercept else 0
        lower = np.r_[np.where(self.used, self.lower * scale, 0), [0] * p, -level, [0] * 2 * n]
        upper = np.r_[np.where(self.used, self.upper * scale, 0), [np.inf] * p, level]
        upper = np.r_[upper, [np.inf] * 2 * n]
        sides = np.r_[self.kink, np.zeros(2 * p)], np.r_[self.kink, [np.inf] * 2 * p]
        if l2.any():
            x = _quadratic_program(cost, n * l2, matrix, sides, (lower, upper))
        else:
            x = optimize.milp(cost, constraints=(matrix, *sides), bounds=(lower, upper)).x
        if x is None:  # HiGHS gave up
            return np.nan
        c = np.clip(x[:p], lower[:p], upper[:p])
        error = Z @ c + x[2 * p] - self.kink
        loss = self.w @ (np.where(error > 0, self.over, -self.under) * error)
        return loss + l1 @ np.abs(c) + l2 @ c**2 / 2


def _quadratic_program(cost, curvature, matrix, sides, bounds):
    highs, width = highspy.Highs(), len(cost)
    for name, value in {"output_flag": False, "qp_iteration_limit": 20_000}.items():
        highs.setOptionValue(name, value)
    highs.addVars(width, *bounds)
    highs.changeColsCost(width, np.arange(width), cost)
    rows = matrix.tocsr()
    highs.addRows(rows.shape[0], *sides, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)
    hessian = sparse.diags(np.r_[curvature, np.zeros(width - len(curvature))]).tocsc()
    highs.passHessian(width, hessian.nnz, 1, hessian.indptr[:-1], hessian.indices, hessian.data)
    highs.run()
    return np.array(highs.getSolution().col_value)
