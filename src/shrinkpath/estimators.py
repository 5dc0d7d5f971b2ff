"""scikit-learn estimators over `fit_path` and `cv_path`."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy import ndarray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from .inputs import (
    Matrix,
    as_labels,
    as_matrix,
    as_weights,
    column_labels,
    refuse_dask,
    require_aligned,
    unmasked,
)
from .losses import (
    Classifier,
    Hinge,
    Logistic,
    Loss,
    PiecewiseLinear,
    Poisson,
    Softmax,
    Squared,
    as_loss,
)
from .path import fit_path
from .results import Fit, evaluate
from .validation import cv_path
from .validation.splitting.plans import require_aligned_splits

# NaN and infinity are found by the fit's own first pass over X, so they cost no second one here.
_ARRAY_CHECKS = {"accept_sparse": ["csc", "csr"], "ensure_all_finite": False}
_PATH_OPTIONS = ("l1_ratio", "power", "penalty_factor", "bounds", "standardize", "intercept", "tol")
_WANTS_OFFSET = {"offset": True}
_CV_OPTIONS = ("alphas", "budgets", "cv", "metric", "seed")


def _is_ordinary(X: Any) -> bool:
    """Whether scikit-learn would have nothing to say about X.

    Its checks take longer than a small fit, and ten times as long as scoring a row.
    """
    known = type(X) is ndarray or (sparse.issparse(X) and X.format in ("csc", "csr"))
    return known and X.ndim == 2 and all(X.shape) and X.dtype.kind in "biuf"


def _numbers(X: Any) -> Matrix:
    """A frame's numbers and names. An array is left for scikit-learn to check, but for its mask."""
    refuse_dask(X)
    return Matrix(unmasked(X, "X"), None) if column_labels(X) is None else as_matrix(X)


def _has_text_labels(X: Any) -> bool:
    return set(map(type, column_labels(X) or ())) == {str}


@dataclass(eq=False, repr=False)
class _PathEstimator(BaseEstimator):
    """What the regressor and the classifier share."""

    loss: Any = None
    _: KW_ONLY
    alpha: float | None = None
    l1_ratio: Any = 1.0
    alphas: Any = 100
    budgets: Any = None
    power: float | None = None
    penalty_factor: Any = None
    bounds: Any = None
    standardize: bool = True
    intercept: bool = True
    tol: float = 1e-6
    cv: Any = 10
    metric: Any = None
    select: str = "best"
    seed: int = 0

    # A model is wrong without its offset, so routing passes one on without being asked to.
    __metadata_request__fit = __metadata_request__score = _WANTS_OFFSET
    __metadata_request__predict = _WANTS_OFFSET

    @property
    def penalty(self) -> str:
        """Read by `SelectFromModel`, which under "l1" keeps every non-zero coefficient."""
        if self.power is not None:
            return "l1" if self.power <= 1 else "l2"
        return "l1" if np.any(getattr(self, "l1_ratio_", self.l1_ratio)) else "l2"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Fit at `alpha`, or at the alpha that cross-validation chooses.

        Parameters
        ----------
        X : array, sparse matrix or numeric data frame of shape (n, p)
        y : array of shape (n,)
        sample_weight, offset : arrays of shape (n,), optional
            As `weights` and `offset` in `fit_path`.
        groups : array of shape (n,), optional
            Rows with the same value stay in the same fold.
        """
        self._check_choice()
        single = self.alpha is not None or isinstance(self.budgets, Real)
        require_aligned(X=X, y=y, sample_weight=sample_weight, offset=offset)
        require_aligned_splits(X, y, groups, self.cv)
        X, y = self._training_rows(X, y, least=1 if single else 2)
        options = {name: getattr(self, name) for name in _PATH_OPTIONS}
        options |= {"loss": self._loss(y, sample_weight), "weights": sample_weight}
        options |= {"offset": offset}
        if single:
            level = {"budgets": [self.budgets]} if self.alpha is None else {"alphas": [self.alpha]}
            self.cv_, self.model_ = None, fit_path(X, y, **level, **options)[0]
        else:
            search = {name: getattr(self, name) for name in _CV_OPTIONS}
            self.cv_ = cv_path(X, y, groups=groups, **search, **options)
            self.model_ = chosen = getattr(self.cv_, self.select)
            if self.budgets is None and not isinstance(chosen.loss, Squared | PiecewiseLinear):
                # Newton's method stops at `tol` along a path, but polishes a lone alpha. The refit
                # makes weights equal repeated rows to the digits that scikit-learn asks for.
                options |= {"loss": chosen.loss}
                options |= {"l1_ratio": chosen.l1_ratio} if self.power is None else {}
                self.model_ = fit_path(X, y, alphas=[chosen.alpha], **options)[0]
        self.alpha_, self.l1_ratio_ = self.model_.alpha, self.model_.l1_ratio
        self._expose(self.model_)
        return self

    def _check_choice(self) -> None:
        if self.alpha is not None and not (isinstance(self.alpha, Real) and self.alpha >= 0):
            raise ValueError(
                f"alpha is {self.alpha!r}. Give one number, 0 or more; or leave it as None, "
                "and cross-validation chooses among alphas."
            )
        if self.alpha is not None and self.budgets is not None:
            raise ValueError(f"alpha is {self.alpha} and budgets is set too. Give only one.")
        if self.select not in ("best", "one_se"):
            raise ValueError(f"select is {self.select!r}. Use 'best' or 'one_se'.")

    def _loss(self, y: Any, weights: Any) -> Loss:
        """The loss to fit, once it is known to suit this kind of estimator and this target."""
        raise NotImplementedError

    def _expose(self, model: Fit) -> None:
        """Set the attributes whose shapes scikit-learn fixes."""
        raise NotImplementedError

    def _training_rows(self, X: Any, y: Any, least: int) -> tuple[Matrix, Any]:
        """X and y, checked. Sets `n_features_in_`, and `feature_names_in_` if X has names."""
        (values, names), y = _numbers(X), unmasked(y, "y")
        rows = values.shape[0] if _is_ordinary(values) else 0
        if rows < least or getattr(y, "shape", None) != (rows,):
            values, y = validate_data(self, values, y, ensure_min_samples=least, **_ARRAY_CHECKS)
        self.n_features_in_ = values.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if _has_text_labels(X):
            self.feature_names_in_ = np.array(names, dtype=object)
        elif names:
            validate_data(self, X, skip_check_array=True)
        return Matrix(as_matrix(values).values, names), y

    def _rows(self, X: Any, offset: Any) -> Any:
        """New rows, checked against the columns that `fit` saw."""
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        if offset is not None:
            require_aligned(X=X, offset=offset)
        values, names = _numbers(X)
        if not _is_ordinary(values):
            values = check_array(values, estimator=self, input_name="X", **_ARRAY_CHECKS)
        if (values.shape[1], names) != (self.n_features_in_, self.model_.names):
            validate_data(self, X if names else values, reset=False, skip_check_array=True)
        return values

    def _score(
        self, measure: Callable[..., Any], X: Any, y: Any, sample_weight: Any, offset: Any
    ) -> float:
        check_is_fitted(self, "model_")
        if offset is None and self.model_.needs_offset:
            raise ValueError(
                "The model was fitted with an offset, so score needs one too. To have a search "
                "pass it on, call sklearn.set_config(enable_metadata_routing=True) first."
            )
        require_aligned(X=X, y=y, sample_weight=sample_weight)
        y, sample_weight = unmasked(y, "y"), unmasked(sample_weight, "sample_weight")
        return measure(y, self.predict(X, offset), sample_weight=sample_weight)

    def _has_loss(self, *kinds: type[Loss]) -> bool:
        try:
            return isinstance(as_loss(self.loss), kinds)
        except ValueError:  # fit reports it
            return False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


@dataclass(eq=False, repr=False)
class PathRegressor(RegressorMixin, _PathEstimator):
    """A penalised linear regression, with alpha chosen by cross-validation unless it is given.

    Parameters
    ----------
    loss : str or Loss
        "squared", "absolute", "huber", "poisson", `Quantile(q)`, `Huber(delta)` or your own.
    alpha : float, optional
        The penalty's strength. None chooses it among `alphas`.
    budgets : float or array, optional
        The constraint form: one budget to fit, or several to choose among.
    select : {"best", "one_se"}
        Take the least cross-validated error, or the largest alpha within a standard error of it.
    l1_ratio, alphas, power, penalty_factor, bounds, standardize, intercept, tol
        As in `fit_path`. Where alpha is chosen, `l1_ratio` may be a list to choose from too.
    cv, metric, seed
        As in `cv_path`.

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
    intercept_, alpha_, l1_ratio_ : float
    model_ : Fit
    cv_ : CrossValidation, or None if nothing was chosen

    Examples
    --------
    >>> model = PathRegressor(alpha=0.1).fit([[0], [1]], [0, 1])
    >>> model.coef_.round(6), model.predict([[2]]).round(6)
    (array([0.8]), array([1.7]))
    """

    loss: str | Loss = "squared"

    def predict(self, X: Any, offset: Any = None) -> ndarray:
        """The mean, median or quantile that the loss estimates, for each row."""
        rows = self._rows(X, offset)
        return self.model_.predict(rows, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The R² of the predictions."""
        return self._score(r2_score, X, y, sample_weight, offset)

    def _loss(self, y: Any, weights: Any) -> Loss:
        loss = as_loss(self.loss)
        if isinstance(loss, Classifier):
            raise ValueError(f"loss {loss.name!r} is for classes. Use PathClassifier.")
        return loss

    def _expose(self, model: Fit) -> None:
        self.coef_, self.intercept_ = model.coef, model.intercept

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self._has_loss(Poisson)
        return tags


class PathClassifier(ClassifierMixin, _PathEstimator):
    """A penalised linear classifier, with alpha chosen by cross-validation unless it is given.

    Parameters
    ----------
    loss : {None, "logistic", "softmax", "hinge"}
        None is logistic for two classes and softmax for more. Hinge gives no probabilities.
    alpha, budgets, select, and the rest
        As in `PathRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (K,)
    coef_ : ndarray of shape (1, p), or (K, p) for softmax
    intercept_ : ndarray of shape (1,), or (K,) for softmax
    alpha_, l1_ratio_, model_, cv_
        As in `PathRegressor`.

    Examples
    --------
    >>> model = PathClassifier(alpha=0.01).fit([[-1], [-1], [1], [1]], ["no", "no", "yes", "yes"])
    >>> model.predict([[2]]).tolist(), model.predict_proba([[1]]).round(2)
    (['yes'], array([[0.01, 0.99]]))
    """

    __metadata_request__predict_proba = __metadata_request__decision_function = _WANTS_OFFSET

    def predict(self, X: Any, offset: Any = None) -> ndarray:
        """The likeliest label of each row."""
        rows = self._rows(X, offset)
        return self.model_.classify(rows, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of labels that are predicted rightly."""
        return self._score(accuracy_score, X, y, sample_weight, offset)

    def decision_function(self, X: Any, offset: Any = None) -> ndarray:
        """Each row's score for each class or, of two classes, for the second against the first."""
        rows = self._rows(X, offset)
        scores = self.model_.scores(rows, offset)
        return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores

    @available_if(lambda self: not self._has_loss(Hinge))
    def predict_proba(self, X: Any, offset: Any = None) -> ndarray:
        """Each row's probability of each class, in the order of `classes_`."""
        rows = self._rows(X, offset)

        def every_class(scores: ndarray) -> ndarray:
            shares = self.model_.loss.inverse_link(scores)
            return shares if shares.ndim == 2 else np.array([1 - shares, shares]).T

        return evaluate(self.model_, rows, offset, every_class)

    def _loss(self, y: Any, weights: Any) -> Loss:
        counted = np.ones(len(y)) if weights is None else as_weights(weights, len(y))
        labels = as_labels(y, len(y), np.flatnonzero(counted))[0].tolist()
        count = len(labels)
        whole = all(isinstance(c, str | int) or (type(c) is float and c % 1 == 0) for c in labels)
        if not whole or 2 * count > len(y):  # y may be a number, which scikit-learn reports
            check_classification_targets(y)
        loss = as_loss(self.loss or (Softmax if count > 2 else Logistic))
        if not isinstance(loss, Classifier):
            raise ValueError(f"loss {loss.name!r} is for numbers. Use PathRegressor.")
        if count > 2 == loss.most_classes:
            raise ValueError(
                f"Only binary classification is supported. y has {count} classes, and "
                f"{loss.name} loss takes two: use loss='softmax', or OneVsRestClassifier."
            )
        return loss

    def _expose(self, model: Fit) -> None:
        self.classes_ = model.classes
        self.coef_, self.intercept_ = np.atleast_2d(model.coef), np.atleast_1d(model.intercept)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not self._has_loss(Logistic, Hinge)
        return tags
