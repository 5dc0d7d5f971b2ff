"""The overfitting study, as tables for a terminal and as a page."""

from typing import Any

import numpy as np
from rich import box
from rich.table import Table

from ..study import HIGHEST, Example, Study, truth
from ..text import number


def introduction(study: Study) -> str:
    return (
        f"y = cos(1.5πx) + noise of SD {study.noise:g}, at {study.points} training and "
        f"{study.points} validation points."
    )


def error_rows(study: Study) -> list[list[str]]:
    rows = [["fit", "training MSE", "validation MSE", "largest coefficient"]]
    for fit in (*study.least_squares, *study.tamed):
        name = f"degree {HIGHEST}, {fit.name}" if fit in study.tamed else fit.name
        figures = fit.training, fit.validation, np.abs(fit.coefficients).max()
        rows.append([name, *map(_short, figures)])
    return rows


def coefficient_rows(study: Study) -> list[list[str]]:
    fits = [*study.shown, *study.tamed]
    columns = [list(map(_short, fit.coefficients)) for fit in fits]
    terms = ["1", "x", *(f"x^{k}" for k in range(2, HIGHEST + 1))]
    body = [[term, *(c[k] if k < len(c) else "" for c in columns)] for k, term in enumerate(terms)]
    return [["term", *(fit.name for fit in fits)], *body]


def _short(value: float) -> str:
    return f"{value:.2e}" if abs(value) >= 1e6 else number(value)


def screen(study: Study) -> list[Any]:
    """What the command prints."""
    tables = []
    for head, *rows in (error_rows(study), coefficient_rows(study)):
        table = Table(head[0], box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for name in head[1:]:
            table.add_column(name, justify="right", overflow="fold")
        for row in rows:
            table.add_row(*row)
        tables.append(table)
    best = f"Among the least-squares fits, validation chooses degree {study.by_degree.degree}."
    caption = f"The coefficients. Ridge and the lasso are of degree {HIGHEST}."
    return [introduction(study), best, tables[0], caption, tables[1]]


def page(study: Study) -> str:
    """One self-contained HTML page."""
    from .figures import inline_svg, page_axes
    from .page import render

    figures = {
        "fits": _draw_fits(study, study.shown),
        "errors": study.by_degree.plot(page_axes()),
        "tamed": _draw_fits(study, study.tamed),
        "by_degree": study.parts_by_degree.plot(page_axes()),
        "by_alpha": study.parts_by_alpha.plot(page_axes()),
    }
    return render(
        "study.html",
        introduction=introduction(study),
        study=study,
        best=study.least_squares[study.by_degree.degree - 1],
        highest=study.least_squares[-1],
        errors=error_rows(study),
        coefficients=coefficient_rows(study),
        figures={name: inline_svg(figure) for name, figure in figures.items()},
    )


def _draw_fits(study: Study, fits: list[Example]) -> Any:
    from .figures import BLUE, GREY, INK, ORANGE, house_style, new_figure

    grid, reach = np.linspace(0, 1, 600)[:, None], 1.7 + 2 * study.noise
    dots: dict[str, Any] = {"markersize": 3.5, "rasterized": study.points > 300}
    with house_style():
        figure = new_figure((6.4, 0.7 + 1.1 * len(fits)))
        panels = figure.subplots(len(fits) // 2, 2, sharex=True, sharey=True, squeeze=False)
        for ax, fit in zip(panels.flat, fits, strict=True):
            ax.plot(grid, truth(grid), "--", color=GREY, linewidth=1, label="truth")
            ax.plot(*study.train, "o", color=ORANGE, label="training", **dots)
            ax.plot(*study.validation, "o", color=BLUE, mfc="none", label="validation", **dots)
            ax.plot(grid, fit.predict(grid), color=INK, linewidth=1.4, label="fit")
            ax.set(ylim=(-reach, reach), title=fit.name, xlabel="x", ylabel="y")
            ax.label_outer()
        figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
