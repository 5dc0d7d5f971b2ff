"""The report on a table model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import FuncFormatter

from . import wording
from .figures import BLUE, GREY, INK, house_style, inline_svg, literal, page_axes
from .findings import Coefficient, Confusion, Findings, Scatter
from .html import render
from .path_figures import LABEL_WIDTH, alpha_axis, coefficient_lines, error_curves

_TERMS_SHOWN, _MOST_TERMS = 20, 2000
_SIZE = (5.4, 3.5)


def model_page(found: Findings) -> str:
    """Return the report as HTML."""
    ranked, held_out = wording.by_importance(found), found.held_out
    listed = ranked[:_MOST_TERMS]
    terms = list(zip(listed, _bars(listed), strict=True))
    if isinstance(held_out, Scatter):
        check = _predicted_against_actual(held_out, found.target)
    else:
        check = _calibration(held_out, found.band_intervals, found.classes)
    return render(
        "model.html",
        found=found,
        wording=wording,
        top=terms[:_TERMS_SHOWN],
        rest=terms[_TERMS_SHOWN:],
        clear=list(dict.fromkeys(c.column for c in ranked if c.is_clear)),
        path=inline_svg(_path(found)),
        curves=inline_svg(_curves(found)),
        check=inline_svg(check),
        confusion=held_out.counts if isinstance(held_out, Confusion) else None,
    )


@house_style()
def _path(found: Findings) -> Axes:
    ax, terms = page_axes(_SIZE), found.curves.terms
    labels, table = [literal(term, LABEL_WIDTH) for term in terms], np.transpose([*terms.values()])
    coefficient_lines(ax, np.array(found.curves.alphas), table, labels.__getitem__)
    ax.axvline(found.alpha, color=INK, linestyle="--", linewidth=0.9)
    ax.set_ylabel(
        "Size of effect over classes" if found.loss == "softmax" else "Standardised effect"
    )
    return ax


@house_style()
def _curves(found: Findings) -> Axes:
    curves, ax = found.curves, page_axes(_SIZE)
    metric, alphas, training = curves.metric, np.array(curves.alphas), np.array(curves.training)
    mean, se = np.array(curves.validation), np.array(curves.standard_error)
    if metric == "mse":  # its root is in the target's units
        metric, mean, training = "rmse", np.sqrt(mean), np.sqrt(training)
        se = se / np.where(mean > 0, 2 * mean, 1)
    error_curves(ax, alphas, mean, se, training)
    ax.axvline(found.alpha, color=INK, linestyle="--", linewidth=0.9, label="chosen")
    alpha_axis(ax, alphas)
    ax.set_ylabel(wording.metric_name(metric).capitalize())
    if ax.get_ylim()[1] > (ceiling := 2 * mean[0]) > 0:  # wild overfits would flatten the rest
        ax.set_ylim(0, ceiling)
    ax.legend()
    return ax


def _bars(coefficients: list[Coefficient]) -> np.ndarray:
    """Return where zero, the interval and the estimate lie across one shared axis, in per cent."""
    marks = np.array([np.array([0, c.lower, c.upper, c.estimate]) * c.spread for c in coefficients])
    return np.round(100 * (marks - marks.min()) / (np.ptp(marks) or 1), 1)


@house_style()
def _predicted_against_actual(scatter: Scatter, name: str) -> Axes:
    ax = page_axes((_SIZE[0], 4.2))
    across, up, rows = np.transpose(scatter.bins)
    predicted, actual = (scatter.low + scatter.step * place for place in (across, up))
    colours = np.tile(to_rgba(BLUE), (len(rows), 1))
    colours[:, 3] = 0.35 + 0.65 * np.log(rows) / np.log(max(rows.max(), 4))
    size = 22 if len(rows) < 400 else 9
    ax.scatter(predicted, actual, size, colours, linewidths=0, rasterized=len(rows) > 1500)
    ax.axline((actual.mean(),) * 2, slope=1, color=GREY, linewidth=1, linestyle="--")
    ax.set(xlabel=f"Predicted {literal(name)}", ylabel=f"Actual {literal(name)}")
    ax.locator_params(nbins=6)
    if 1e4 <= np.abs(actual).max() < 1e9 and np.ptp(actual) > 20:
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    return ax


@house_style()
def _calibration(confusion: Confusion, intervals: np.ndarray, classes: tuple[str, ...]) -> Axes:
    ax = page_axes(_SIZE)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="--")
    ax.vlines(confusion.stated, *intervals, color=BLUE, alpha=0.4)
    ax.plot(confusion.stated, confusion.observed, "o-", color=BLUE)
    of = literal(classes[1]) if len(classes) == 2 else "a class"
    ax.set(xlabel=f"Predicted probability of {of}", ylabel="How often it was so")
    return ax
