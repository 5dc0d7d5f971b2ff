"""Ridge and least squares by products with X alone, for X too large to decompose."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from ..design import Design
from ..errors import ConvergenceError
from ..penalty import Terms
from ..threads import checkpoint
from .spectral import Directions

_MOST_STEPS = 50_000
_BLOCK = 24  # steps between updates of all the solutions, which are then one matrix product


def ridge(
    design: Design, y: ndarray, terms: Terms, alphas: ndarray, slack: float, gap: float
) -> tuple[ndarray, ndarray]:
    """The fits to a centred y at falling alphas, and their gradients, over all columns.

    Each ends within `slack` of the optimality conditions, or else within `gap` of the minimum.
    """
    Z, root = design.operator(), np.sqrt(design.weights)
    l2 = terms.l2 if alphas[0] > 0 else terms.movable * 1.0
    stretch = 1 / np.sqrt(np.where(l2 > 0, l2, np.inf))
    free = np.flatnonzero(terms.movable & (l2 == 0))
    unshrunk = Directions(
        (design.block(free).Z.array() * root).T, np.full(len(free), 1e-15 * np.sqrt(design.n))
    )

    def beyond_free(scores: ndarray) -> ndarray:
        rooted = root * scores
        return rooted - unshrunk.left @ (rooted @ unshrunk.left) if len(free) else rooted

    coef = _shifted_cg(
        lambda v: beyond_free(Z.times((v * stretch)[None])[0]),
        lambda r: Z.dots((root * r)[None])[0] * stretch,
        beyond_free(y),
        alphas,
        slack / np.sqrt(l2.max()),
        gap,
    )
    coef *= stretch
    residuals = y - Z.times(coef)
    if len(free):
        coef[:, free] = unshrunk.least_squares(residuals * root)
        residuals = y - Z.times(coef)
    return coef, Z.dots(residuals * design.weights)


def _shifted_cg(
    forward: Callable[[ndarray], ndarray],
    backward: Callable[[ndarray], ndarray],
    target: ndarray,
    alphas: ndarray,
    slack: float,
    gap: float,
) -> ndarray:
    """Solve (A'A + alpha I) x = A' target for all alphas in one run of conjugate gradients.

    The run is at the least alpha. The others share its Krylov space: their residuals are `ratio`
    times its own. Starting from 0, the solution at alpha = 0 has minimum norm.
    """
    least, misfit, residual = alphas[-1], target.copy(), backward(target)
    base, direction, energy = np.zeros(len(residual)), residual.copy(), residual @ residual
    solutions, directions = np.zeros((len(alphas), len(base))), np.tile(residual, (len(alphas), 1))
    ratio, old_ratio, old_step, old_turn = np.ones(len(alphas)), np.ones(len(alphas)), 1.0, 0.0
    done, recent = 0, np.zeros((_BLOCK, len(base)))
    for _ in range(_MOST_STEPS // _BLOCK):
        checkpoint()
        # Within a block, each vector is kept as a mixture of its first direction and the residuals.
        first = done
        moved, heading = np.zeros((2, len(alphas), _BLOCK + 1))
        heading[:, 0] = 1
        for k in range(_BLOCK):
            largest = np.abs(residual).max()
            while done < len(alphas) and (
                ratio[done] * largest <= slack
                or ratio[done] ** 2 * energy <= 2 * alphas[done] * gap
            ):
                done += 1
            if done == len(alphas):
                break
            image = forward(direction)
            step = energy / (image @ image + least * direction @ direction)
            base += step * direction
            misfit -= step * image
            residual = recent[k] = backward(misfit) - least * base
            turn, energy = residual @ residual / energy, residual @ residual
            direction = residual + turn * direction

            now, before = ratio[done:].copy(), old_ratio[done:]
            shifted = 1 + (alphas[done:] - least) * step
            shrink = 1 / (shifted + step * old_turn / old_step * (1 - now / before))
            moved[done:] += (step * shrink)[:, None] * heading[done:]
            heading[done:] *= (turn * shrink**2)[:, None]
            heading[done:, k + 1] = ratio[done:] = now * shrink
            old_ratio[done:], old_step, old_turn = now, step, turn
        solutions[first:] += moved[first:, :1] * directions[first:] + moved[first:, 1:] @ recent
        if done == len(alphas):
            return solutions
        directions[done:] = heading[done:, :1] * directions[done:] + heading[done:, 1:] @ recent
    raise ConvergenceError(f"Conjugate gradients did not converge at alpha={least:g}.")
