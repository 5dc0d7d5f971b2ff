"""The overfitting study, as tables."""

from typing import Any

import numpy as np
from rich import box
from rich.table import Table

from ..text import number
from .experiment import HIGHEST, Study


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
