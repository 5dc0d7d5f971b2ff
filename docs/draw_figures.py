"""Draw the manual's figures: python docs/draw_figures.py [FOLDER]."""

import sys
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from pyarrow import csv

import shrinkpath

DOCS = Path(__file__).parent


def credit():
    table = csv.read_csv(DOCS.parent / "examples" / "credit.csv")
    X = table.select(["Income", "Limit", "Rating", "Cards", "Age", "Education"])
    X = X.append_column("Student", [np.asarray(table["Student"]) == "Yes"])
    cv = shrinkpath.cv_path(X, table["Balance"])
    figure = Figure((10, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    cv.path.plot(left)
    cv.plot(right)
    return figure


def budgets():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 2)) @ [[1, 0.3], [0, 0.8]]
    X -= X.mean(axis=0)
    free, gram = np.array([0.45, 1.9]), X.T @ X / len(X)
    grid = np.stack(np.meshgrid(np.linspace(-1.3, 2.2, 200), np.linspace(-1.2, 3.4, 200)), axis=-1)
    turn = np.linspace(0, 2 * np.pi, 201)
    circle = np.array([np.cos(turn), np.sin(turn)])

    def loss(coef):
        return np.einsum("...i,ij,...j", coef - free, gram, coef - free)

    figure = Figure((6.4, 3.9), layout="constrained")
    shapes = ("lasso", 1, 1, circle / np.abs(circle).sum(axis=0)), ("ridge", 0, 0.5, circle)
    for axes, (name, l1_ratio, budget, outline) in zip(figure.subplots(1, 2), shapes, strict=True):
        options = {"l1_ratio": l1_ratio, "budgets": [budget], "standardize": False}
        coef = shrinkpath.fit_path(X, X @ free, **options).coef[0]
        axes.fill(*outline, alpha=0.3)
        levels = loss(coef) * np.array([0.1, 0.45, 1])
        axes.contour(grid[..., 0], grid[..., 1], loss(grid), levels, colors="grey", linewidths=1)
        axes.plot(*free, "+", color="grey")
        axes.plot(*coef, "o", color="C3")
        axes.set(title=name, xlabel="b₁", ylabel="b₂", aspect="equal")
    return figure


def thresholds():
    free, x = np.linspace(-3, 3, 61), np.array([-1.0, 1.0])
    figure = Figure((4.6, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.plot(free, free, ":", color="grey", label="least squares")
    for name, l1_ratio in (("lasso", 1), ("elastic net", 0.5), ("ridge", 0)):
        fits = (shrinkpath.fit_path(x[:, None], b * x, l1_ratio=l1_ratio, alphas=[1]) for b in free)
        axes.plot(free, [fit.coef.item() for fit in fits], label=name)
    axes.set(xlabel="least-squares coefficient", ylabel="coefficient at alpha = 1")
    axes.legend(frameon=False)
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS / "figures"
    folder.mkdir(exist_ok=True)
    matplotlib.rcParams["svg.hashsalt"] = "shrinkpath"  # the same drawing gives the same file
    for draw in (credit, budgets, thresholds):
        draw().savefig(folder / f"{draw.__name__}.svg", metadata={"Date": None})
