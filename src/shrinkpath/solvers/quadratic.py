"""A penalised quadratic whose matrix is at hand, solved exactly by active-set steps."""

import numpy as np
from numpy import ndarray

from ..errors import ConvergenceError
from ..kernels import active_set, cholesky
from ..penalty import Terms
from ..threads import checkpoint


class GramQuadratic:
    """c'Gc / 2 - q'c plus the penalty. Each solve starts from the last, and keeps its factor.

    `slack` is how far each coordinate may be from the optimality conditions.
    """

    def __init__(self, gram: ndarray, terms: Terms, slack: ndarray, start: ndarray) -> None:
        width = len(start)
        self.gram, self.terms, self.slack = gram, terms, slack
        self.state = np.zeros((active_set.STATE_ROWS, width))
        self.order, self.factor = np.empty(width, np.intp), np.empty((width, width))
        self.progress = np.array([0.0, -1.0, 0.0])
        self.ridged = True if np.count_nonzero(terms.l2) else None
        if np.count_nonzero(start) or np.count_nonzero(terms.rest):
            memory = self.state, self.progress, self.factor, self.order
            active_set.restart(gram, start, terms.lower, terms.upper, bool(self.ridged), *memory)

    def path(self, linear: ndarray, alphas: ndarray) -> tuple[ndarray, ndarray]:
        """The minimiser and its gradient at each alpha, for one row of `linear` or one each."""
        coefs, gradients = np.empty((2, len(alphas), len(self.order)))
        done = 0
        while done < len(alphas):
            checkpoint()
            count = active_set.follow(
                self.gram,
                linear if len(linear) == 1 else linear[done:],
                alphas[done:],
                *self.terms,
                self.ridged,
                self.slack,
                self.state,
                self.progress,
                self.factor,
                self.order,
                coefs[done:],
                gradients[done:],
            )
            if count == active_set.STUCK:
                raise ConvergenceError("The fit is too ill-conditioned to reach its optimum.")
            done += count
        return coefs, gradients

    def steps(self, centers: ndarray, gradients: ndarray, alphas: ndarray) -> ndarray:
        """The minimisers of the quadratics that have these gradients at these points."""
        return self.path(gradients + centers @ self.gram, alphas)[0]

    def least_pivot(self) -> float:
        size = int(self.progress[active_set.SIZE])
        return cholesky.least_pivot(self.factor, self.order, size, self.gram)
