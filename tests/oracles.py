"""The objective and its optimality conditions in plain NumPy, sharing no code with the package."""

import numpy as np
from scipy import sparse, special


def correlated(rng, n, p, rho=0.6):
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def draw_target(rng, X, loss):
    n, p = X.shape
    eta = X[:, :5] @ rng.standard_normal(min(p, 5))
    eta = (eta - eta.mean()) / (eta.std() or 1)
    if loss == "softmax":
        classes = rng.integers(2, 5)
        scores = np.outer(eta, rng.standard_normal(classes)) + rng.gumbel(size=(n, classes))
        return np.r_[np.arange(classes), scores.argmax(axis=1)[classes:]]
    if loss in ("logistic", "hinge"):
        return np.r_[0, 1, eta[2:] + rng.logistic(size=n - 2) > 0]
    if loss == "poisson":
        return rng.poisson(np.exp(1 + eta / 2))
    return 3 + 2 * eta + rng.standard_normal(n)


def draw_problem(seed, loss, n, p, is_sparse):
    """X, y and a random mixture of all the options."""
    rng = np.random.default_rng(seed)
    X = correlated(rng, n, p) * rng.uniform(0.3, 3, p) + rng.normal(0, 1, p)
    if is_sparse:
        X *= rng.random((n, p)) < np.r_[1, rng.uniform(0.05, 0.5, p - 1)]
    y = draw_target(rng, X, loss)
    options = {
        "l1_ratio": rng.choice([1.0, 1.0, 0.5, 0.1, 0.0]),
        "standardize": bool(rng.random() < 0.6),
        "intercept": bool(rng.random() < 0.7),
    }
    if rng.random() < 0.5:
        options["weights"] = np.r_[np.ones(5), rng.integers(0, 4, n - 5)] * rng.uniform(0.5, 2, n)
    if rng.random() < 0.4:
        options["offset"] = rng.normal(0, 0.3, (n, y.max() + 1) if loss == "softmax" else n)
    if rng.random() < 0.5:
        options["penalty_factor"] = rng.uniform(0.3, 3, p)
        options["penalty_factor"][[0, -1]] = rng.choice([0, 1]), np.inf
    if rng.random() < 0.4:
        lower, upper = rng.choice([-np.inf, -0.2, 0], p), rng.choice([np.inf, 0.3], p)
        lower[1] = rng.choice([lower[1], 0.05])
        options["bounds"] = lower, upper
    X = sparse.csr_array(X) if is_sparse else np.asarray(X, order=rng.choice(["C", "F"]))
    return X, y, options


class Oracle:
    """Scores a path that was fitted with these arguments."""

    def __init__(self, X, y, loss="squared", l1_ratio=1.0, delta=None, **options):
        self.X = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)
        n, p = self.X.shape
        self.loss, self.l1_ratio, self.delta = loss, l1_ratio, delta
        self.y = np.eye(y.max() + 1)[y] if loss == "softmax" else np.asarray(y, float)[:, None]
        self.w = options.get("weights", np.ones(n)) / np.sum(options.get("weights", np.ones(n)))
        self.offset = np.reshape(options.get("offset", np.zeros(n)), (n, -1))
        self.factor = np.asarray(options.get("penalty_factor", np.ones(p)), float)
        self.lower, self.upper = options.get("bounds", (-np.inf, np.inf))
        self.intercept = options.get("intercept", True)
        mean = self.w @ self.X
        deviation = np.sqrt(self.w @ (self.X - mean) ** 2)
        self.scale = deviation if options.get("standardize", True) else np.ones(p)
        self.used = np.isfinite(self.factor) & (deviation > 0)
        self.Z = (self.X - mean * self.intercept) / np.where(deviation > 0, self.scale, 1)
        self.factor = np.where(self.used, self.factor, 0)

    def rows(self, coef, intercept):
        """Each row's loss and downhill slope."""
        y, eta = self.y, self.X @ np.atleast_2d(coef).T + intercept + self.offset
        if self.loss == "softmax":
            value = -y * special.log_softmax(eta, axis=1)
            return value.sum(axis=1), y - special.softmax(eta, axis=1)
        if self.loss == "logistic":
            value, slope = np.logaddexp(0, eta) - y * eta, y - special.expit(eta)
        elif self.loss == "poisson":
            value, slope = special.kl_div(y, np.exp(eta)), y - np.exp(eta)
        elif self.loss == "huber":
            value, slope = (
                special.huber(self.delta, y - eta),
                np.clip(y - eta, -self.delta, self.delta),
            )
        else:
            value, slope = (y - eta) ** 2 / 2, y - eta
        return value[:, 0], slope

    def objective(self, fit):
        c = fit.coef * self.scale
        penalty = self.l1_ratio * np.abs(c) + (1 - self.l1_ratio) * c**2 / 2
        return self.w @ self.rows(fit.coef, fit.intercept)[0] + fit.alpha * np.sum(
            self.factor * penalty
        )

    def gradient(self, coef, intercept):
        return (self.w[:, None] * self.rows(coef, intercept)[1]).T @ self.Z

    def violation(self, fit):
        """The largest violation of the conditions, the intercept's included."""
        coef = np.atleast_2d(fit.coef)
        assert np.all((coef >= self.lower) & (coef <= self.upper))
        assert not coef[:, ~self.used].any()
        l1 = fit.alpha * self.factor * self.l1_ratio
        ridge = fit.alpha * self.factor * (1 - self.l1_ratio) * coef * self.scale
        g = self.gradient(coef, fit.intercept) - ridge
        up = np.where(coef < self.upper - 1e-14, g - np.where(coef >= 0, l1, -l1), 0)
        down = np.where(coef > self.lower + 1e-14, -g - np.where(coef <= 0, l1, -l1), 0)
        balance = np.abs(self.w @ self.rows(coef, fit.intercept)[1]).max() * self.intercept
        return max(np.maximum(up, down)[:, self.used].max(initial=0), balance)

    def null(self):
        """The intercept-only model's excess loss and largest gradient."""
        zero, level = np.zeros((self.y.shape[1], self.X.shape[1])), np.zeros(self.y.shape[1])
        step = 1 / (self.y.mean() * 3 + 1) if self.loss == "poisson" else 1
        for _ in range(5000 * self.intercept):
            slope = self.w @ self.rows(zero[:, :], level)[1]
            level += step * slope
            if np.abs(slope).max() < 1e-12:
                break
        return self.w @ self.rows(zero, level)[0], np.abs(self.gradient(zero, level)).max()
