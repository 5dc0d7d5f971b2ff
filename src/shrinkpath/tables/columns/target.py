"""The column to predict: numbers or classes, and the loss that suits it."""

import re
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from ...losses import NAMED, Classifier, Huber, Loss, Quantile
from ...schema import require
from ...text import counted, quoted
from ..cells.levels import Levels
from ..cells.spelling import MISSING, folded, folded_name
from ..options import Options, parse_loss
from ..read.table import Table
from .infer_types import duration
from .kinds import (
    Category,
    Column,
    Date,
    Duration,
    Number,
    TimeOfDay,
    Unusable,
    Warn,
    unreadable_words,
)

MOST_CLASSES = 100
_FEW_VALUES = 20
_FEW_TIMES = 10  # this many, such as the slots of a day, are classes
_CLASS_NAME = re.compile(r"(.*[\W_])?(class|label|category|type|species|digit)|.*(类别|类型|分类)")

LossName = Literal[
    "squared", "absolute", "huber", "quantile", "poisson", "logistic", "hinge", "softmax"
]


class Target(msgspec.Struct, frozen=True):
    """What is predicted, and under which loss. The solver sees the target divided by ``scale``."""

    column: Number | Duration | Category
    loss: LossName
    parameter: float | None = None  # a quantile's q, or Huber's delta in the target's units
    scale: float = 1.0
    classes: tuple[str, ...] = ()  # in sort order
    values: tuple[float, ...] = ()  # of classes that are numbers

    def __post_init__(self) -> None:
        most = {"softmax": MOST_CLASSES, "logistic": 2, "hinge": 2}.get(self.loss, 0)
        require(min(most, 2) <= len(self.classes) <= most, "classes that suit the loss")
        require(len(self.values) in (0, len(self.classes)), "a value for each class")
        require(self.scale > 0, "a positive scale")
        require(self.loss != "quantile" or 0 < (self.parameter or 0) < 1, "a quantile's level")

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def is_scaled(self) -> bool:
        """Whether the target is an amount, whose units must not decide the fit."""
        return not self.classes and self.loss != "poisson"

    @property
    def quantile(self) -> float | None:
        """The quantile that is predicted, if it is one."""
        return {"absolute": 0.5, "quantile": self.parameter}.get(self.loss)

    @property
    def scores(self) -> int:
        """How many linear scores a row has."""
        return len(self.classes) if self.loss == "softmax" else 1

    def scaled_by(self, sd: float) -> "Target":
        """Return the target for training rows on which it has this standard deviation."""
        return replace(self, scale=sd or 1.0) if self.is_scaled else self

    def for_solver(self, y: np.ndarray) -> np.ndarray:
        """Return values that `read` gave, scaled or as class numbers."""
        return y.astype(np.intp) if self.classes else y / self.scale

    def solver_loss(self) -> Loss:
        """Return the loss of what `for_solver` gives."""
        if self.parameter is not None:
            quantile = self.loss == "quantile"
            return Quantile(self.parameter) if quantile else Huber(self.parameter / self.scale)
        loss = NAMED[self.loss]
        return type(loss)(np.arange(len(self.classes))) if isinstance(loss, Classifier) else loss

    def predicted(self, scores: np.ndarray) -> np.ndarray:
        """Return the loss's predictions for scores of shape (rows, scores)."""
        return self.solver_loss().inverse_link(scores if self.scores > 1 else scores[:, 0])

    def labels(self) -> pa.Array:
        """Return the classes in the type that the table gave them."""
        if self.values:
            whole = all(value.is_integer() and abs(value) < 2**53 for value in self.values)
            return pa.array(self.values).cast(pa.int64() if whole else pa.float64())
        labels = pa.array(self.classes)
        return labels.cast(pa.bool_()) if self.classes == ("False", "True") else labels

    def read(self, table: Table) -> np.ndarray:
        """Return each row's value, or its place in ``classes``; NaN where it has none."""
        if isinstance(self.column, Category):
            levels = self.column.levels(table[self.name])
            known = self.column.levels(pa.array(self.classes))
            places = {known.keys[code]: place for place, code in enumerate(known.codes)}
            if new := [
                s for k, s in zip(levels.keys, levels.labels, strict=True) if k and k not in places
            ]:
                raise ValueError(f"The target has the unexpected classes {quoted(new)}.")
            return np.array([places.get(key, np.nan) for key in levels.keys], float)[levels.codes]
        values = _numbers(table, self.column)
        if not self.classes:
            return values
        if not np.isin(values[~np.isnan(values)], self.values).all():
            raise ValueError(f"The target has other values than {quoted(self.classes)}.")
        return np.where(np.isnan(values), np.nan, np.searchsorted(self.values, values))


def choose_target(table: Table, column: Column | Unusable, options: Options, warn: Warn) -> Target:
    """Decide whether a column holds numbers or classes, and check that the loss suits it."""
    name = table.find(options.target)
    given, parameter = (None, None) if options.loss is None else parse_loss(options.loss)
    classify = None if given is None else isinstance(NAMED.get(given), Classifier)
    subject = f"The target {quoted([name])}"
    if isinstance(column, Unusable | Date):
        reason = column.reason if isinstance(column, Unusable) else "dates"
        raise ValueError(f"{subject} is {reason}. Choose a column of numbers or labels.")
    if isinstance(column, Duration | TimeOfDay):
        few = pa.types.is_string(table[name].type) and len(table[name].unique()) <= _FEW_TIMES
        labels = few if classify is None else classify
        column = Category(name) if labels else replace(duration(table, name), unit="second")
    if isinstance(column, Duration):
        warn(f"{subject} is a length of time, so it is predicted in seconds.")
    stored = table[name].type
    if pa.types.is_dictionary(stored) and pa.types.is_integer(stored.value_type):
        column, classify = Number(name), classify is not False  # classes that are whole numbers
    values: list[float] = []
    if isinstance(column, Category) and classify is not False:
        classes = _sorted_labels(column.levels(table[name]))
        if doubtful := [
            c for c, key in zip(classes, folded(classes), strict=True) if key in MISSING
        ]:
            warn(f"{subject} has {quoted(doubtful)} as a class. Only empty cells are missing.")
    else:
        column = Number(name) if isinstance(column, Category) else column
        numbers = _numbers(table, column)
        found, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        if classify is None:
            classify = _are_classes(name, found, counts, warn)
        if not classify and found.size > 1:
            if given == "poisson" and found[0] < 0:
                raise ValueError(
                    f"{subject} has the negative value {found[0]:g}, but Poisson loss is for "
                    "counts. Correct it, or use --loss squared."
                )
            return Target(column, given or "squared", parameter)
        values = found.tolist()
        classes = [f"{value:.15g}" for value in values[: MOST_CLASSES + 1]]

    count = len(values or classes)
    if count < 2:
        raise ValueError(f"{subject} never varies, so there is nothing to predict. Choose another.")
    if count > MOST_CLASSES:
        raise ValueError(
            f"{subject} has {count:,} different labels, such as {quoted(classes[:3])}, and the "
            f"limit is {MOST_CLASSES} classes. Choose a column of numbers or of a few labels."
        )
    if count > 2 and given in ("logistic", "hinge"):
        raise ValueError(
            f"{subject} has {count} classes ({quoted(classes)}), but {given} loss takes two. "
            "Use --loss softmax."
        )
    chosen: Any = given or ("logistic" if count == 2 else "softmax")
    return Target(column, chosen, classes=tuple(classes), values=tuple(values))


def _numbers(table: Table, column: Number | Duration) -> np.ndarray:
    parsed = column.parse(table)
    if parsed.unreadable.size:
        raise ValueError(
            f"The target {quoted([column.name])} has {counted(parsed.unreadable.size, 'cell')} "
            f"where a number should be ({quoted(unreadable_words(table, column.name, parsed))}, "
            f"first in {table.row_name(parsed.unreadable[0])}). Correct or empty them; for "
            "classes, use --loss softmax."
        )
    return parsed.values


def _are_classes(name: str, values: np.ndarray, counts: np.ndarray, warn: Warn) -> bool:
    """Judge whether a numeric target's values are only labels."""
    if values.size <= 2:
        return True
    if values.size > _FEW_VALUES or (np.diff(values) != 1).any() or counts.mean() < 10:
        return False
    subject = f"The target {quoted([name])} has the whole numbers {values[0]:g} to {values[-1]:g}"
    # Measurements and counts don't come out equally often; the classes of an experiment do.
    balanced = np.ptp(counts) <= 1
    if balanced or _CLASS_NAME.fullmatch(folded_name(name)):
        why = "equally often" if balanced else "and the name of a label"
        warn(f"{subject}, {why}, so they were taken as classes. For amounts, give --loss squared.")
        return True
    warn(f"{subject}, taken as amounts. If they are classes, give --loss softmax.")
    return False


def _sorted_labels(levels: Levels) -> list[str]:
    return [label for key, label in sorted(zip(levels.keys, levels.labels, strict=True)) if key]
