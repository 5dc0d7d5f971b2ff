"""A table model's results in plain words, the same in the terminal and on the page."""

import numpy as np

from ..tables.model.findings import Coefficient, Confusion
from ..tables.model.model import Model
from ..text import counted, number, printable, quoted

_METRICS = {"rmse": "root mean squared error", "mae": "mean absolute error", "log-loss": "log loss"}


def metric_name(metric: str) -> str:
    return _METRICS.get(metric, metric if "deviance" in metric else f"mean {metric} loss")


def subject(model: Model) -> str:
    """Say what was predicted from what."""
    return f"{counted(model.rows)}, {counted(len(model.columns), 'column')} used"


def headline(model: Model) -> str:
    """Say how well new rows are predicted, beside how well they are with no model."""
    error, held_out = model.error, model.held_out
    if isinstance(held_out, Confusion):
        sizes = np.sum(held_out.counts, axis=1)
        return (
            f"The model gets {held_out.accuracy:.1%} of new rows right, against "
            f"{sizes.max() / sizes.sum():.1%} for always guessing "
            f"{quoted([model.classes[sizes.argmax()]])}."
        )
    if model.loss == "quantile":
        return (
            f"The model's {model.target.parameter:g} quantile scores {number(error.value)} on new "
            f"rows, against {number(error.baseline)} for one value for all rows. Lower is better."
        )
    guess = {"absolute": "the median", "huber": "a typical value"}.get(model.loss, "the average")
    return (
        f"Predictions for new rows are typically off by {number(error.value)}, against "
        f"{number(error.baseline)} for always guessing {guess}."
    )


def verdict(model: Model) -> str:
    """Say whether the columns help at all, and how much."""
    error = model.error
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


def error_detail(model: Model) -> str:
    error = model.error
    return (
        f"{metric_name(error.metric).capitalize()} {number(error.value)} (95% interval "
        f"{number(error.lower)} to {number(error.upper)}; baseline {number(error.baseline)}), "
        f"measured on rows that neither fitting nor tuning saw: {model.splits}."
    )


def penalty(model: Model) -> str:
    """Say which loss and penalty were used."""
    kind = {0.0: "ridge", 1.0: "lasso"}.get(model.l1_ratio, "elastic-net")
    chosen = "both" if model.options.l1_ratio is None else "alpha"
    scaled = f", on the target divided by {number(model.target_scale)}"
    return (
        f"{model.loss.capitalize()} loss with {'an' if kind[0] == 'e' else 'a'} {kind} penalty: "
        f"alpha {number(model.alpha)}, l1_ratio {model.l1_ratio:g} ({chosen} by cross-validation)"
        f"{scaled if model.target.is_scaled else ''}."
    )


def effect_meaning(model: Model) -> str:
    """Say what a coefficient is."""
    name = printable(model.target.name, 60)
    if model.loss == "softmax":
        changed = "the log-odds of the class after the arrow (against the average class)"
    elif model.classes:
        scale = "score for" if model.loss == "hinge" else "log-odds of"
        changed = f"the {scale} {name} = {printable(model.classes[1], 60)}"
    else:
        changed = f"the logarithm of {name}" if model.loss == "poisson" else name
    return f"An effect is the change in {changed} for one more unit, with the rest held equal."


def by_importance(model: Model) -> list[Coefficient]:
    """Return the terms that move predictions most, first."""
    return sorted(
        model.coefficients,
        key=lambda c: (-abs(c.estimate) * c.spread, -abs(c.lower + c.upper) * c.spread, c.term),
    )


def left_out(model: Model) -> list[str]:
    """Name the columns that were left out, a sentence for each reason."""
    names: dict[str, list[str]] = {}
    for treatment in model.treatments:
        if treatment.use == "left out":
            names.setdefault(treatment.detail, []).append(treatment.column)
    return [f"Left out {quoted(columns, 12)}: {reason}." for reason, columns in names.items()]
