"""Hold a case's fits to the accuracy that the manual promises.

The objective is written here in plain NumPy. A fit fails if any rival does better on it by more
than the promise allows. The rivals are SciPy's L-BFGS-B, HiGHS, and the package itself on another
layout at a tight tolerance. So a weak rival can miss a fault, but can't report a false one.
"""

from dataclasses import replace

import numpy as np
from programs import ProgramOracle
from scipy import linalg, optimize, sparse

from shrinkpath import NoOptimumError, cv_path, fit_path

from .catalogue import IN_GENERAL_POSITION, LOSSES, PENALTIES

ROUNDING = 16 * np.finfo(float).eps  # of the terms that are summed in a score


def judge(case):
    """Raise if anything about this case is wrong."""
    try:
        path = fit_path(**case.arguments)
    except NoOptimumError:
        assert Objective(case, None).is_endless(), "refused, though an optimum exists"
        return
    assert np.isfinite(path.coef).all() and np.isfinite(path.intercept).all()
    objective = Objective(case, path.loss)
    places = np.unique([0, len(path) // 2, len(path) - 1])
    fits = [path[i] for i in places if np.isfinite(path.alphas[i])]
    for fit, twin in zip(fits, _twins(case, fits), strict=True):
        objective.require_optimal(fit, twin)
        if fit.alpha == 0 and not {"bounds", "budgets"} & set(case.options):
            objective.require_shortest(fit)
    for budget, fit in zip(case.options.get("budgets", []), path, strict=False):
        objective.require_spent(budget, fit)
    if case.folds and "budgets" not in case.options:
        _judge_folds(case, path.alphas[places])


def _twins(case, fits):
    """The same fits by another route."""
    if not fits or case.X.size > 1e6 or not PENALTIES[case.penalty][0].convex:
        return [None] * len(fits)
    dense = case.layout in ("by row", "by column", "strided", "float32")
    twin = replace(case, layout="csr" if dense else "by row")
    alphas = [fit.alpha for fit in fits]
    twin = twin.but(loss=fits[0].loss, alphas=alphas, budgets=None, tol=1e-10)
    try:
        return list(fit_path(**twin.arguments))
    except NoOptimumError:  # a loose `tol` may stop before separation shows
        assert Objective(case, None).is_endless(), "refused, though an optimum exists"
        return [None] * len(fits)


def _judge_folds(case, alphas):
    """Every fold must fit. Where optima are unique, each must predict as a fit to its rows does."""
    n, options = len(case.y), case.options
    fold = np.arange(n) % case.folds
    fold[: LOSSES[case.loss].encode(case.y).shape[1] + 1] = -1  # these rows hold every class
    weights = options.get("weights", np.ones(n))
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(case.folds)]
    splits = [(train, test) for train, test in splits if weights[test].any()]
    arguments = case.but(alphas=alphas, tol=1e-12).arguments
    trained = [case.but(weights=weights * np.isin(np.arange(n), train)) for train, _ in splits]
    if not splits:
        return
    try:
        cv = cv_path(**arguments, cv=splits, metric=_flat)
        least = cv_path(**arguments | {"alphas": [alphas.min()]}, cv=splits, metric=_flat)
    except NoOptimumError:
        assert any(Objective(each, None).is_endless() for each in trained)
        return
    penalty, free = PENALTIES[case.penalty][0], np.any(options.get("penalty_factor", 1) == 0)
    smooth = LOSSES[case.loss].slope is not None and "huber" not in case.loss
    general = case.design in IN_GENERAL_POSITION and "bounds" not in options and penalty.convex
    if not (smooth and (general or (penalty.strict and not free and alphas.all()))):
        return
    for found in (cv, least):
        for train, test in splits:
            rows = {name: options[name][train] for name in ("weights", "offset") if name in options}
            own = arguments | rows | {"X": case.X[train], "y": case.y[train]}
            refit = fit_path(**own | {"alphas": [found.best.alpha]})[0]
            test = test[weights[test] > 0]
            offset = options["offset"][test] if "offset" in options else None
            with np.errstate(over="ignore"):
                expected = refit.predict(case.X[test], offset)
            size = np.abs(expected).max() if refit.classes is None else 1.0
            if case.loss == "squared":
                np.testing.assert_allclose(
                    found.out_of_fold[test], expected, atol=1e-3 * case.y.std() + 1e-6 * size
                )
            elif found.best.alpha > 1e-3 and size < 1e100:
                np.testing.assert_allclose(found.out_of_fold[test], expected, atol=1e-2 * size)


def _flat(y, predicted):
    return np.ones(len(y))


class Objective:
    """A point is (outputs, p + 1): the coefficients on the penalised scale, then the intercept."""

    def __init__(self, case, fitted_loss):
        self.case, self.fitted_loss, options = case, fitted_loss, case.options
        self.loss, self.penalty = LOSSES[case.loss], PENALTIES[case.penalty][0]
        n, p = case.X.shape
        weights = options.get("weights", np.ones(n))
        rows = weights > 0
        self.X, self.w = case.X[rows], weights[rows] / weights.sum()
        self.y = self.loss.encode(case.y)[rows]
        self.offset = np.reshape(options.get("offset", np.zeros(n)), (n, -1))[rows]
        intercept, standardize = options.get("intercept", True), options.get("standardize", True)

        moved = self.X - self.X[self.w.argmax()]  # a constant column becomes exactly 0
        deviation = np.sqrt(self.w @ (moved - self.w @ moved) ** 2)
        self.center = (self.X[self.w.argmax()] + self.w @ moved) * intercept
        self.scale = np.where((deviation > 0) & standardize, deviation, 1.0)
        self.Z = np.c_[(self.X - self.center) / self.scale, np.ones(len(self.w))]
        self.spread = np.sqrt(self.w @ self.Z**2)

        factor = options.get("penalty_factor", np.ones(p))
        lower, upper = (np.zeros(p) + side for side in options.get("bounds", (-np.inf, np.inf)))
        self.limits, held = (lower, upper), (factor == np.inf) | (self.spread[:-1] == 0)
        self.factor = np.r_[np.where(held | ((deviation == 0) & standardize), 0, factor), 0]
        rest, level = np.clip(0, lower, upper), np.inf if intercept else 0
        self.lower = np.r_[np.where(held, rest, lower) * self.scale, -level]
        self.upper = np.r_[np.where(held, rest, upper) * self.scale, level]

    def point(self, fit):
        coef = np.atleast_2d(fit.coef)
        return np.c_[coef * self.scale, fit.intercept + coef @ self.center]

    def scores(self, point):
        return self.Z @ point.T + self.offset

    def mean_loss(self, scores):
        with np.errstate(all="ignore"):
            return self.w @ self.loss.value(self.y, scores, self.fitted_loss).sum(axis=1)

    def gradient(self, scores):
        with np.errstate(all="ignore"):
            return (self.w * self.loss.slope(self.y, scores, self.fitted_loss).T) @ self.Z

    def value(self, point, alpha, penalty):
        spent = np.sum(self.factor * penalty.value(np.abs(point), alpha))
        return self.mean_loss(self.scores(point)) + spent

    def blur(self, fit):
        """How far rounding the coefficients may move each score."""
        sizes = (np.abs(self.X) + np.abs(self.center)) @ np.abs(np.atleast_2d(fit.coef)).T
        return ROUNDING * (sizes + np.abs(fit.intercept) + np.abs(self.offset))

    def rounding(self, fit):
        """How far that may move the objective."""
        scores, blur, y = self.scores(self.point(fit)), self.blur(fit), self.y
        with np.errstate(all="ignore"):
            low, here, high = (
                self.loss.value(y, scores + side * blur * (2 * (y > 0) - 1), self.fitted_loss)
                for side in (-1, 0, 1)
            )
        terms = np.abs(y * scores) + y if self.case.loss == "poisson" else 0
        terms = terms + (self.loss.slope is not None and self.loss.target.__name__ != "numbers")
        return self.w @ (np.abs(low - here) + np.abs(high - here) + ROUNDING * terms).sum(axis=1)

    def null(self):
        """The scores of the best intercept."""
        point = np.zeros((self.y.shape[1], self.Z.shape[1]))
        for k in list(range(len(point))) * (1 if len(point) == 1 else 5) * bool(self.upper[-1]):

            def slope(level, k=k):
                point[k, -1] = level
                with np.errstate(all="ignore"):
                    scores = point[:, -1] + self.offset
                    return self.w @ self.loss.slope(self.y, scores, self.fitted_loss)[:, k]

            reach = 50 + np.abs(self.offset).max() + np.abs(self.y).max()
            slope(optimize.bisect(slope, -reach, reach, xtol=1e-18, maxiter=300))
        return self.scores(point)

    def require_optimal(self, fit, twin):
        point, alpha, penalty = self.point(fit), fit.alpha, self.penalty
        assert np.all((fit.coef >= self.limits[0]) & (fit.coef <= self.limits[1])), "out of bounds"
        assert np.all((point == self.lower) | (self.lower < self.upper)), "a held column moved"
        if not penalty.convex:
            slope = np.minimum(penalty.slope(np.abs(point), alpha), 1e100)
            penalty = penalty._replace(value=lambda size, _: slope * size, slope=lambda *_: slope)
        value, rivals = self.value(point, alpha, penalty), {}
        if twin is not None:
            twins = self.value(self.point(twin), alpha, penalty)
            rivals["another layout"] = twins + self.rounding(twin)
        if self.loss.slope is None:
            allowed = 1e-8 * value + 1e-14 * self.mean_loss(self.offset + 0 * self.y)
            if "l1_ratio" in penalty.options and self.X.size < 3000:
                rivals["HiGHS"] = self.by_highs(alpha)
        else:
            null = self.null()
            allowed = max(self.case.options.get("tol", 1e-6), 1e-11) * self.mean_loss(null)
            rivals["L-BFGS-B"] = self.descend(point, alpha, penalty)
            dense = not sparse.issparse(self.case.arguments["X"])
            if self.case.loss == "squared" and dense and "l1_ratio" in penalty.options:
                self.require_stationary(fit, null)
        allowed += self.rounding(fit) + ROUNDING * abs(value)
        for name, rival in rivals.items():
            gap = value - rival
            assert not gap > allowed, f"at {alpha=:g}, {name} gains {gap:g}; {allowed:g} is allowed"

    def require_stationary(self, fit, null):
        """Squared loss on dense X meets the conditions to 1e-9 of the null model's gradient."""
        point, near = self.point(fit), 1 - ROUNDING
        pull = -self.gradient(self.scores(point))
        slope = self.factor * self.penalty.slope(np.abs(point), fit.alpha)
        margin = (1 - near) * np.abs(point)
        up = (pull - np.where(point >= 0, slope, -slope)) * (point + margin < self.upper)
        down = (-pull - np.where(point <= 0, slope, -slope)) * (point - margin > self.lower)
        blur = np.sqrt(self.w @ (self.blur(fit) + ROUNDING * np.abs(self.y)) ** 2)
        blur += ROUNDING * np.abs(point) @ self.spread
        largest = np.abs(self.gradient(null)[0, :-1]).max()
        excess = np.maximum(up, down) - 4 * blur * self.spread - ROUNDING * slope
        assert excess[0, :-1].max() <= 1e-9 * largest, f"not stationary at alpha={fit.alpha:g}"

    def require_shortest(self, fit):
        """An unpenalised fit of least norm has no part that leaves all scores as they are."""
        moving = np.flatnonzero(self.lower[:-1] < self.upper[:-1])
        if not 0 < len(moving) <= 500 or np.ptp(np.log10(self.spread[moving])) > 3:
            return  # rounding would blur the null space
        coef = self.point(fit)[:, moving]
        idle = np.linalg.norm(coef @ linalg.null_space(self.Z[:, moving], 1e-14))
        slack = 1e-4 * np.linalg.norm(coef) + self.blur(fit).max() / self.spread[moving].min()
        assert idle <= slack, f"not of least norm: {idle:g} of {np.linalg.norm(coef):g} is idle"

    def require_spent(self, budget, fit):
        spent = np.sum(self.factor * self.penalty.value(np.abs(self.point(fit)), 1.0))
        assert spent <= budget * (1 + 1e-9), f"spent {spent:g} of {budget:g}"
        if self.loss.harmless is None and 0 < fit.alpha < np.inf:
            slight = fit.alpha * (budget - spent) <= 1e-9 * self.mean_loss(self.offset + 0 * self.y)
            assert spent >= budget * (1 - 1e-6) or slight, f"spent {spent:g} of {budget:g}"

    def descend(self, point, alpha, penalty):
        """The least objective that L-BFGS-B finds from a point, with its signs split apart."""
        start = self.value(point, alpha, penalty)
        parts = np.maximum([point, -point], 0)
        lower = np.maximum([self.lower, -self.upper], 0)[:, None]
        upper = np.maximum([self.upper, -self.lower], 0)[:, None]
        unit = np.ptp(self.scores(point)) or 1.0
        step = 0.01 * unit / np.where(self.spread > 0, self.spread, 1)
        least, size = [start], abs(start) or 1.0

        def evaluate(moves):
            rise, fall = np.clip(parts + moves.reshape(parts.shape) * step, lower, upper)
            scores = self.scores(rise - fall)
            value = self.mean_loss(scores) + np.sum(self.factor * penalty.value(rise + fall, alpha))
            gradient, slope = self.gradient(scores), self.factor * penalty.slope(rise + fall, alpha)
            least.append(value)
            with np.errstate(all="ignore"):
                both = np.array([slope + gradient, slope - gradient]) * step / size
                return (value - start) / size, both.ravel()

        room = optimize.Bounds(((lower - parts) / step).ravel(), ((upper - parts) / step).ravel())
        settings = {"maxfun": 40, "ftol": 0, "gtol": 0}
        optimize.minimize(
            evaluate,
            np.zeros(parts.size),
            jac=True,
            bounds=room,
            method="L-BFGS-B",
            options=settings,
        )
        return np.nanmin(least)

    def by_highs(self, alpha):
        """The objective at HiGHS's solution of the same program."""
        p, options = self.X.shape[1], self.penalty.options
        rows = {"weights": self.w, "offset": self.offset, "intercept": bool(self.upper[-1])}
        oracle = ProgramOracle(self.X, self.y[:, 0], self.loss.program, **options, **rows)
        oracle.Z, oracle.factor, oracle.scale = self.Z[:, :-1], self.factor[:-1], np.ones(p)
        oracle.lower, oracle.upper, oracle.used = self.lower[:-1], self.upper[:-1], np.ones(p, bool)
        return oracle.minimum(alpha)

    def is_endless(self):
        """Whether a move that costs no penalty helps some row, and harms none."""
        if self.loss.harmless is None:
            return False
        levels = self.case.options.get("alphas", 1)
        unpenalised = "budgets" in self.case.options or not np.all(levels)
        free = (self.factor == 0) | unpenalised
        units = self.Z[:, free] / np.where(self.spread > 0, self.spread, 1)[free]
        gains = np.einsum("ikm,ij->imkj", self.loss.harmless(self.y), units)
        gains = sparse.csr_array(gains.reshape(gains.shape[0] * gains.shape[1], -1))
        sides = np.c_[-1.0 * np.isinf(self.lower), np.isinf(self.upper)][free]
        limits = np.tile(sides, (self.y.shape[1], 1))
        best = optimize.linprog(-gains.sum(axis=0), -gains, np.zeros(gains.shape[0]), bounds=limits)
        return not best.success or best.fun < -1e-7
