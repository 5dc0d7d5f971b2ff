"""Huber's default width: 1.345 robust standard deviations of a pilot fit's residuals."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy import ndarray
from scipy.special import ndtri

from ..design import Block, Design
from ..losses import Huber
from ..problem import Problem
from .base import Solver
from .quantiles import quantile_in_passes, weighted_quantile
from .solution import Solution, block_scores

_EFFICIENT = 1.345  # loses 5% of least squares' efficiency under Gaussian noise
_NARROWEST = 1e-6  # of the target's own scale, for a target that the columns fit exactly


def with_default_width(problem: Problem, make_solver: Callable[[Problem, int], Solver]) -> Problem:
    """The problem with its width settled, by turns of a Huber fit and its residuals' scale.

    The pilot is a lasso whose penalty follows the noise. It is slight where rows far outnumber
    columns, and elsewhere keeps the fit from interpolating.
    """
    design, terms = problem.design, problem.terms
    none = np.empty(0, np.intp)
    median = _quantile(design, none, _response, 0.5) if design.intercept else 0.0

    def from_median(block: Block) -> ndarray:
        return np.abs(_response(block) - median)

    untied = design.blocks(none).reduce(lambda block: block.weights @ (from_median(block) > 0))
    if not untied:
        return replace(problem, loss=Huber(abs(median) or 1.0))
    # Where most rows tie, the median deviation is 0: look halfway through the rest instead.
    level = 1 - untied / 2 if untied < 0.6 else 0.5

    def deviation(columns: ndarray, sizes: Callable[[Block], ndarray]) -> float:
        return _quantile(design, columns, sizes, level) / ndtri((1 + level) / 2)

    n, p = _distinct_rows(design) if design.in_memory else design.n, int(terms.movable.sum())
    strength = np.array([np.sqrt(np.log(p + 1) / n) * min(max(p, 1) / n, 1)])
    lasso = terms._replace(l1=design.scaling.spread * terms.penalised, l2=np.zeros(design.p))
    penalty = replace(problem.penalty, l1_ratio=1.0, power=None)
    scale, fit = deviation(none, from_median), None
    least = _NARROWEST * scale
    for _ in range(30):
        pilot = replace(problem, loss=Huber(_EFFICIENT * scale), penalty=penalty, tol=1e-9)
        fit = make_solver(pilot, 1).solve(0.85 * scale * strength, fit, lasso)
        freedom = max(1 - (np.count_nonzero(fit.coef) + design.intercept) / n, 0.1)
        before = scale
        scale = max(deviation(fit.columns, partial(_errors, fit)) / np.sqrt(freedom), least)
        if scale > 0.95 * before:
            break
    return replace(problem, loss=Huber(float(_EFFICIENT * scale)))


def _response(block: Block) -> ndarray:
    return block.y if block.offset is None else block.y - block.offset


def _errors(fit: Solution, block: Block) -> ndarray:
    return np.abs(block.y - block_scores(block, fit.coef, fit.intercept)[0])


def _quantile(
    design: Design, columns: ndarray, values: Callable[[Block], ndarray], level: float
) -> float:
    if design.in_memory:
        return weighted_quantile(values(design.block(columns)), design.weights, level)
    return quantile_in_passes(design.blocks(columns), values, level)


def _distinct_rows(design: Design) -> int:
    """A sample size that neither repeating rows nor scaling the weights can change."""
    marks = design.row_marks()
    order = np.lexsort((marks, design.response))
    new_mark = np.abs(np.diff(marks[order])) > 1e-13 * np.abs(marks).max()
    return 1 + int((new_mark | (np.diff(design.response[order]) != 0)).sum())
