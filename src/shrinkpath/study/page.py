"""The overfitting study, as a page."""

from typing import Any

import numpy as np

from ..report.figures import BLUE, GREY, INK, ORANGE, house_style, inline_svg, new_figure, page_axes
from ..report.html import render
from .experiment import Example, Study, truth
from .screen import coefficient_rows, error_rows, introduction


def study_page(study: Study) -> str:
    """One self-contained HTML page."""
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
