"""What the user asked of a table's fit, checked once."""

import re
import shlex
from collections.abc import Iterable, Iterator
from numbers import Integral, Real
from typing import Any, Literal

import msgspec

from ..losses import NAMED, Huber, Quantile


class Reading(msgspec.Struct, frozen=True):
    """What the user says of how a table is written. `fit` describes each field."""

    encoding: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    header: int | None = None
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", got {self.decimal!r}.')
        if self.dates not in (None, "dmy", "mdy"):
            raise ValueError(
                f'dates must be "dmy" (day first) or "mdy" (month first), got {self.dates!r}.'
            )
        if self.header is not None:
            _count(self.header, "header", 0)


class Options(msgspec.Struct, frozen=True, omit_defaults=True):
    """`fit` describes each field."""

    target: str
    loss: str | None = None
    l1_ratio: float | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    weights: str | None = None
    degree: int = 1
    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None
    header: int | None = None
    missing: tuple[str, ...] = ()
    independent: bool = False
    seed: int = 0

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> "Options":
        """Take the options from a call's arguments, as the plain values that a model file holds."""
        given = {name: arguments[name] for name in cls.__struct_fields__}
        for name in ("target", "group", "time", "weights"):
            if given[name] is not None or name == "target":
                given[name] = _column(given[name], name)
        for name in ("ignore", "keep", "categorical"):
            columns = [given[name]] if isinstance(given[name], str | Integral) else given[name]
            given[name] = () if columns is None else tuple(_column(c, name) for c in columns)
        for name, least in (("degree", 1), ("seed", 0), ("header", 0)):
            if given[name] is not None or name != "header":
                given[name] = _count(given[name], name, least)
        given["missing"] = as_cells(given["missing"])
        given["independent"] = bool(given["independent"])
        if (ratio := given["l1_ratio"]) is not None:
            if not (isinstance(ratio, Real) and 0 <= float(ratio) <= 1):
                raise ValueError(
                    f"l1_ratio must be from 0 (ridge) to 1 (lasso), got {ratio!r}. Leave it out to "
                    "choose it by cross-validation."
                )
            given["l1_ratio"] = float(ratio)
        if given["loss"] is not None:
            loss, parameter = parse_loss(given["loss"])
            given["loss"] = loss if parameter is None else f"{loss}:{parameter!r}"
        return cls(**given)

    @property
    def reading(self) -> dict[str, Any]:
        """The keywords of `read_table`."""
        return {name: getattr(self, name) for name in Reading.__struct_fields__}

    @property
    def columns(self) -> list[str]:
        """The columns that are asked for by name."""
        named = (self.target, self.group, self.time, self.weights, *self.keep, *self.categorical)
        return [name for name in (*named, *self.ignore) if name is not None]

    def command(self, source: str | None) -> str:
        """Return the command for a fit to the file ``source``, or the call for a data frame.

        Examples
        --------
        >>> print(Options("Sale price", ignore=("a", "b")).command("homes.csv"))
        shrinkpath fit homes.csv --target 'Sale price' --ignore a --ignore b
        """
        if source is None:
            return f"shrinkpath.fit(table, {', '.join(f'{k}={v!r}' for k, v in self._given())})"
        words = ["shrinkpath", "fit", f"./{source}" if source.startswith("-") else source]
        for name, value in self._given():
            for one in value if isinstance(value, tuple) else [value]:
                words += [f"--{name.replace('_', '-')}", *[str(one)] * (one is not True)]
        return shlex.join(words)

    def _given(self) -> Iterator[tuple[str, object]]:
        for field in msgspec.structs.fields(self):
            if (value := getattr(self, field.name)) != field.default:
                yield field.name, value


def parse_loss(loss: Any) -> tuple[Any, float | None]:
    """Return the name and the parameter of a loss given as an object or as text.

    Examples
    --------
    >>> parse_loss("quantile:0.9"), parse_loss(Huber(2.0)), parse_loss("Poisson")
    (('quantile', 0.9), ('huber', 2.0), ('poisson', None))
    """
    if isinstance(loss, str):
        if loss.lower() in NAMED:
            return loss.lower(), None
        if match := re.fullmatch(r"(quantile|huber)[:=( ](\d*\.?\d+(?:e-?\d+)?)\)?", loss.lower()):
            loss = (Quantile if match[1] == "quantile" else Huber)(float(match[2]))
    if type(loss) is Quantile:
        return "quantile", float(loss.q)
    if type(loss) is Huber:
        return "huber", None if loss.delta is None else float(loss.delta)
    if type(loss) in map(type, NAMED.values()):
        return loss.name, None
    raise ValueError(
        f"loss {loss!r} is not one that a table's model can hold. Use {', '.join(NAMED)}, "
        "quantile:Q (such as quantile:0.9) or huber:DELTA; fit_path takes a loss of your own."
    )


def _column(name: object, argument: str) -> str:
    if not isinstance(name, str | Integral):
        raise TypeError(f"{argument} must be a column's name, got a {type(name).__name__}.")
    return str(name)


def as_cells(values: Any) -> tuple[str, ...]:
    """Return one value, or several, as the text of cells."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return () if values is None else tuple(map(str, values if several else [values]))


def _count(value: Any, name: str, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, {least} or more, got {value!r}.")
    return int(value)
