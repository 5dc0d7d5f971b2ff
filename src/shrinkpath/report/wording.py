"""A table model's results in plain words, the same in the terminal and on the page."""

import numpy as np

from ..text import counted, number, printable, quoted
from .findings import Coefficient, Confusion, Findings

_METRICS = {"rmse": "root mean squared error", "mae": "mean absolute error", "log-loss": "log loss"}


def metric_name(metric: str) -> str:
    return _METRICS.get(metric, metric if "deviance" in metric else f"mean {metric} loss")


def subject(found: Findings) -> str:
    """Say what was predicted from what."""
    return f"{counted(found.rows)}, {counted(found.columns, 'column')} used"


def headline(found: Findings) -> str:
    """Say how well new rows are predicted, beside how well they are with no model."""
    error, held_out = found.error, found.held_out
    if isinstance(held_out, Confusion):
        sizes = np.sum(held_out.counts, axis=1)
        return (
            f"The model gets {held_out.accuracy:.1%} of new rows right, against "
            f"{sizes.max() / sizes.sum():.1%} for always guessing "
            f"{quoted([found.classes[sizes.argmax()]])}."
        )
    if found.loss == "quantile":
        return (
            f"The model's {found.quantile:g} quantile scores {number(error.value)} on new "
            f"rows, against {number(error.baseline)} for one value for all rows. Lower is better."
        )
    guess = {"absolute": "the median", "huber": "a typical value"}.get(found.loss, "the average")
    return (
        f"Predictions for new rows are typically off by {number(error.value)}, against "
        f"{number(error.baseline)} for always guessing {guess}."
    )


def verdict(found: Findings) -> str:
    """Say whether the columns help at all, and how much."""
    error = found.error
    if not error.beats_baseline:
        if error.value >= error.baseline:
            return "The columns show no power to predict it."
        return "A gain this small could be chance."
    if error.metric == "rmse":
        explained = 1 - (error.value / error.baseline) ** 2
        return f"The columns explain {_share(explained)} of its variation."
    cut = _share(1 - error.value / error.baseline)
    return f"The columns cut the {metric_name(error.metric)} by {cut}."


def _share(share: float) -> str:
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


def error_detail(found: Findings) -> str:
    error = found.error
    return (
        f"{metric_name(error.metric).capitalize()} {number(error.value)} (95% interval "
        f"{number(error.lower)} to {number(error.upper)}; baseline {number(error.baseline)}), "
        f"measured on rows that neither fitting nor tuning saw: {found.splits}."
    )


def penalty(found: Findings) -> str:
    """Say which loss and penalty were used."""
    kind = {0.0: "ridge", 1.0: "lasso"}.get(found.l1_ratio, "elastic-net")
    chosen = "both" if found.ratio_was_tuned else "alpha"
    scale = found.target_scale
    scaled = "" if scale is None else f", on the target divided by {number(scale)}"
    return (
        f"{found.loss.capitalize()} loss with {'an' if kind[0] == 'e' else 'a'} {kind} penalty: "
        f"alpha {number(found.alpha)}, l1_ratio {found.l1_ratio:g} ({chosen} by cross-validation)"
        f"{scaled}."
    )


def effect_meaning(found: Findings) -> str:
    """Say what a coefficient is."""
    name = printable(found.target, 60)
    if found.loss == "softmax":
        changed = "the log-odds of the class after the arrow (against the average class)"
    elif found.classes:
        scale = "score for" if found.loss == "hinge" else "log-odds of"
        changed = f"the {scale} {name} = {printable(found.classes[1], 60)}"
    else:
        changed = f"the logarithm of {name}" if found.loss == "poisson" else name
    return f"An effect is the change in {changed} for one more unit, with the rest held equal."


def by_importance(found: Findings) -> list[Coefficient]:
    """Return the terms that move predictions most, first."""
    return sorted(
        found.coefficients,
        key=lambda c: (-abs(c.estimate) * c.spread, -abs(c.lower + c.upper) * c.spread, c.term),
    )


def left_out(found: Findings) -> list[str]:
    """Name the columns that were left out, a sentence for each reason."""
    names: dict[str, list[str]] = {}
    for treatment in found.treatments:
        if treatment.use == "left out":
            names.setdefault(treatment.detail, []).append(treatment.column)
    return [f"Left out {quoted(columns, 12)}: {reason}." for reason, columns in names.items()]
