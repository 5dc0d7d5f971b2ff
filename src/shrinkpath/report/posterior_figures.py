"""Figures of uncertainty: intervals by name, a posterior beside its prior, and selection."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from numpy import ndarray

from .figures import BLUE, FAINT, GREY, ORANGE, PALETTE, house_style, literal, user_axes

_MOST_TERMS = 25


@house_style()
def plot_intervals(
    names: list[str], centre: ndarray, ends: ndarray, level: float, ax: Axes | None
) -> Axes:
    """Draw the median and interval of the largest effects. Intervals that hold 0 are grey."""
    shown = np.argsort(-np.abs(centre), kind="stable")[:_MOST_TERMS]
    ax = user_axes(ax, (6.0, 1.3 + 0.24 * len(shown)))
    rows, (lower, upper) = np.arange(len(shown)), ends[shown].T
    colours = np.where((lower > 0) | (upper < 0), BLUE, GREY).tolist()
    ax.axvline(0, color=FAINT, zorder=0)
    ax.hlines(rows, lower, upper, colors=colours, linewidth=1.8)
    ax.scatter(centre[shown], rows, c=colours, s=22, zorder=3)
    ax.set_yticks(rows, [literal(names[j], 30) for j in shown])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set_xlabel(f"Effect of one standard deviation: median and {100 * level:g}% interval")
    if len(shown) < len(names):
        ax.set_title(f"The {len(shown)} largest of {len(names):,} effects")
    return ax


@house_style()
def plot_marginal(
    name: str,
    draws: ndarray,
    pieces: ndarray,
    level: float,
    prior: str,
    prior_density: Callable[[ndarray], ndarray] | None,
    ax: Axes | None,
) -> Axes:
    """Draw one term's draws, the `pieces` of its highest-density set, and its prior."""
    lower, upper = np.quantile(draws, [0.002, 0.998])
    if lower == upper:
        raise ValueError(f"{name!r} is constant or left out, so its coefficient is 0.")
    ax = user_axes(ax)
    edges = np.linspace(lower, upper, 51)
    heights = np.histogram(draws, edges)[0] / (len(draws) * np.diff(edges))
    ax.stairs(heights, edges, fill=True, color=BLUE, alpha=0.45, label="posterior")
    top, margin = 1.15 * heights.max(), 0.25 * (upper - lower)
    label = f"{100 * level:g}% highest density"
    ax.hlines([0.015 * top] * len(pieces), *pieces.T, color=BLUE, linewidth=4, label=label)
    if prior_density:
        values = np.linspace(lower - margin, upper + margin, 300)
        ax.plot(values, prior_density(values), color=ORANGE, label=f"{prior} prior")
    ax.set(xlim=(lower - margin, upper + margin), ylim=(0, top), ylabel="Density")
    ax.set_xlabel(f"Coefficient of {literal(name)}")
    ax.legend()
    return ax


@house_style()
def plot_selection(names: list[str], alphas: ndarray, selection: ndarray, ax: Axes | None) -> Axes:
    """Draw the share of draws that select each term, naming those that are selected most."""
    ax, order = user_axes(ax), np.argsort(-alphas)
    alphas, shares = alphas[order], selection[order].reshape(len(order), -1)
    ranked = np.argsort(-shares.mean(axis=0), kind="stable")[:200]
    marker = "o" if len(alphas) < 10 else None
    if len(ranked) > len(PALETTE):
        ax.plot(alphas, shares[:, ranked[len(PALETTE) :]], color=FAINT, linewidth=1, marker=marker)
    named = ranked[: len(PALETTE)]
    lines = ax.plot(alphas, shares[:, named], marker=marker)
    ax.legend(lines, [literal(names[j], 20) for j in named], loc=(1.01, 0.5))
    if alphas[-1] > 0:
        ax.set_xscale("log")
    ax.invert_xaxis()
    ax.set(xlabel="alpha", ylabel="Share of draws that select the term", ylim=(-0.03, 1.03))
    return ax
