"""Figures along a path: the coefficients, the held-out error, and its parts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from numpy import ndarray
from scipy.optimize import isotonic_regression

from .figures import (
    AMBER,
    BLUE,
    FAINT,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    SKY,
    house_style,
    literal,
    user_axes,
)

_MOST_LINES = 2000  # beyond these, the smallest coefficients only blacken the axis
LABEL_WIDTH = 22  # characters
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
def plot_path(
    alphas: ndarray, coef: ndarray, names: Sequence[str] | None, classes: Any, ax: Axes | None
) -> Axes:
    """Draw standardised coefficients, (m, p) or (m, K, p), against alpha, and name the largest."""

    def label(coordinate: int) -> str:
        k, j = divmod(coordinate, coef.shape[-1])
        name = literal(f"x{j}" if names is None else names[j], LABEL_WIDTH)
        if classes is None or coef.ndim == 2:
            return name
        return f"{name} ({literal(classes[k], 12)})"

    ax = user_axes(ax)
    coefficient_lines(ax, alphas, coef.reshape(len(alphas), -1), label)
    ax.set_ylabel("standardised coefficient")
    return ax


def coefficient_lines(
    ax: Axes, alphas: ndarray, table: ndarray, label: Callable[[int], str]
) -> None:
    """Draw each column of `table` against alpha, and label the largest."""
    order = np.argsort(-alphas, kind="stable")
    sizes = np.maximum(table.max(axis=0), -table.min(axis=0))
    shown = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_LINES)]
    alphas, lines = alphas[order], table[:, shown][order].T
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

    bottom, top = ax.get_ylim()
    heights = _spaced((named[:, -1] - bottom) / (top - bottom))
    for j, height, color in zip(shown.tolist(), heights, PALETTE, strict=False):
        ax.text(1.015, height, label(j), color=color, va="center", transform=ax.transAxes)


def _spaced(heights: ndarray) -> ndarray:
    """Heights near the given ones and in their order, far enough apart for a label each."""
    if not len(heights):
        return heights
    order, steps = np.argsort(heights), _LABEL_GAP * np.arange(len(heights))
    spaced = np.empty(len(heights))
    spaced[order] = np.clip(isotonic_regression(heights[order] - steps).x, 0, 1 - steps[-1]) + steps
    return spaced


@house_style()
def plot_validation(
    curves: ndarray,
    l1_ratios: Sequence[float],
    best_ratio: float,
    best_alpha: float,
    one_se_alpha: float,
    metric: str,
    ax: Axes | None,
) -> Axes:
    """`curves` is (4, l1_ratios, m): alphas, held-out error, its SE, and training error."""
    ax = user_axes(ax)
    spare = [color for color in PALETTE if color not in (BLUE, ORANGE)]
    for r, ratio in enumerate(l1_ratios):
        alphas, mean, se, training = curves[:, r, np.argsort(curves[0, r])]
        label = "validation" if len(l1_ratios) == 1 else f"validation, l1_ratio {ratio:g}"
        if r == l1_ratios.index(best_ratio):
            error_curves(ax, alphas, mean, se, training, label)
        else:
            ax.plot(alphas, mean, color=spare[r % len(spare)], linewidth=1, label=label)
    for alpha, style, name in ((best_alpha, "--", "best"), (one_se_alpha, ":", "within one SE")):
        label = f"{name}: alpha {alpha:.3g}"
        ax.axvline(alpha, color=INK, linestyle=style, linewidth=0.9, label=label)
    alpha_axis(ax, curves[0])
    ax.set_ylabel(literal(metric))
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


def degree_axis(ax: Axes) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set_xlabel("degree")


@house_style()
def plot_degrees(
    degrees: ndarray, errors: ndarray, best: int, metric: str, ax: Axes | None
) -> Axes:
    """`errors` is (3, degrees): held-out error, its standard error, and training error."""
    ax, (mean, se, training) = user_axes(ax), errors
    error_curves(ax, degrees, mean, se, training)
    ax.axvline(best, color=INK, linestyle="--", linewidth=0.9, label=f"best: degree {best}")
    if mean.max() > 20 * training.min() > 0:
        ax.set_yscale("log")
    degree_axis(ax)
    ax.set_ylabel(literal(metric))
    ax.legend(fontsize=9, frameon=True, edgecolor="none", framealpha=0.85)
    return ax


@house_style()
def plot_parts(
    along: ndarray, by_degree: bool, parts: dict[str, ndarray], total: ndarray, ax: Axes | None
) -> Axes:
    """Stack the named parts of the error, `along` degrees or else alphas."""
    ax, order, least = user_axes(ax), np.argsort(along), total.argmin()
    heights = np.array([*parts.values()])[:, order]
    ax.stackplot(along[order], heights, labels=parts, colors=[FAINT, AMBER, SKY][-len(parts) :])
    ax.plot(along[order], total[order], color=INK, linewidth=1.2, label="total")
    ax.plot(along[least], total[least], "o", color=INK, markersize=4)
    simplest = total[order[0 if by_degree else -1]]
    ax.set_ylim(0, 1.1 * min(total.max(), max(simplest, 3 * total[least])) or 1)
    ax.margins(x=0)
    if by_degree:
        degree_axis(ax)
    else:
        alpha_axis(ax, along)
    ax.set_ylabel("expected squared error")
    ax.legend(fontsize=9, loc="upper center", reverse=True, frameon=True, edgecolor="none")
    return ax
