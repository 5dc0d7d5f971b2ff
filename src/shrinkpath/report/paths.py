"""Figures along a path: the coefficients, and the error of validation and training."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy import ndarray

from ..results import Path
from ..validation import CrossValidation
from .figures import BLUE, FAINT, GREY, INK, ORANGE, PALETTE, house_style, literal, user_axes

_MOST_LINES = 2000  # beyond these, the smallest coefficients only blacken the axis
_LABEL_GAP = 0.055  # of the axes' height


def alpha_axis(ax: Axes, alphas: ndarray) -> None:
    """A log axis on which the penalty falls to the right. It turns linear to reach 0."""
    positive = alphas[alphas > 0]
    if positive.size == alphas.size:
        ax.set_xscale("log")
    elif positive.size:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())), linscale=0.5)
    if alphas.max() > alphas.min():
        ax.set_xlim(alphas.max(), alphas.min())
    ax.set_xlabel("alpha (the penalty falls to the right)")


@house_style()
def plot_path(path: Path, ax: Axes | None = None) -> Axes:
    """Draw standardised coefficients against alpha, and name the largest."""
    ax = user_axes(ax)
    order, p = np.argsort(-path.alphas, kind="stable"), len(path.deviation)
    alphas, table = path.alphas[order], path.coef.reshape(len(path), -1)
    deviation = np.resize(path.deviation, table.shape[1])
    sizes = np.maximum(table.max(axis=0), -table.min(axis=0)) * deviation
    shown = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_LINES)]
    lines = (table[:, shown][order] * deviation[shown]).T
    named, others = lines[: len(PALETTE)], lines[len(PALETTE) :]
    marker = "o" if len(alphas) < 5 else None

    ax.axhline(0, color=GREY, linewidth=0.6)
    segments = [np.column_stack([alphas, line]) for line in others]
    ax.add_collection(LineCollection(segments, colors=FAINT, linewidths=0.8, zorder=1))
    if marker and len(others):
        ax.plot(np.tile(alphas, len(others)), others.ravel(), ".", color=FAINT)
    for line, color in zip(named, PALETTE, strict=False):
        ax.plot(alphas, line, color=color, linewidth=1.6, marker=marker)
    ax.autoscale_view()
    alpha_axis(ax, alphas)
    ax.set_ylabel("standardised coefficient")

    bottom, top = ax.get_ylim()
    heights = _spaced((named[:, -1] - bottom) / (top - bottom))
    for coordinate, height, color in zip(shown, heights, PALETTE, strict=False):
        k, j = divmod(int(coordinate), p)
        label = literal(f"x{j}" if path.names is None else path.names[j], 22)
        if path.coef.ndim == 3 and path.classes is not None:
            label += f" ({literal(path.classes[k], 12)})"
        ax.text(1.015, height, label, color=color, va="center", transform=ax.transAxes)
    return ax


def _spaced(heights: ndarray) -> ndarray:
    """Heights near the given ones and in their order, far enough apart for a label each."""
    from scipy.optimize import isotonic_regression

    if not len(heights):
        return heights
    order, steps = np.argsort(heights), _LABEL_GAP * np.arange(len(heights))
    spaced = np.empty(len(heights))
    spaced[order] = np.clip(isotonic_regression(heights[order] - steps).x, 0, 1 - steps[-1]) + steps
    return spaced


@house_style()
def plot_validation(cv: CrossValidation, ax: Axes | None = None) -> Axes:
    """Draw held-out error with its standard error, beside training error."""
    ax = user_axes(ax)
    curves = np.array([cv.alphas, cv.mean, cv.se, cv.training]).reshape(4, len(cv.l1_ratios), -1)
    chosen = cv.l1_ratios.index(cv.best.l1_ratio)
    spare = [color for color in PALETTE if color not in (BLUE, ORANGE)]
    for r, ratio in enumerate(cv.l1_ratios):
        alphas, mean, se, training = curves[:, r, np.argsort(curves[0, r])]
        label = "validation" if len(cv.l1_ratios) == 1 else f"validation, l1_ratio {ratio:g}"
        if r == chosen:
            error_curves(ax, alphas, mean, se, training, label)
        else:
            ax.plot(alphas, mean, color=spare[r % len(spare)], linewidth=1, label=label)
    for fit, style, name in ((cv.best, "--", "best"), (cv.one_se, ":", "within one SE")):
        label = f"{name}: alpha {fit.alpha:.3g}"
        ax.axvline(fit.alpha, color=INK, linestyle=style, linewidth=0.9, label=label)
    alpha_axis(ax, cv.alphas)
    ax.set_ylabel(literal(cv.metric))
    ax.legend(fontsize=9, frameon=True, edgecolor="none", framealpha=0.85)
    return ax


def error_curves(
    ax: Axes, along: ndarray, mean: ndarray, se: Any, training: ndarray, label: str = "validation"
) -> None:
    """Draw validation error, within a band of one standard error, and training error."""
    style: dict[str, Any] = {"linewidth": 1.6, "marker": "o" if len(along) < 25 else None, "ms": 3}
    with np.errstate(invalid="ignore"):
        ax.fill_between(along, mean - se, mean + se, color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(along, mean, color=BLUE, label=label, **style)
    ax.plot(along, training, color=ORANGE, label="training", **style)
