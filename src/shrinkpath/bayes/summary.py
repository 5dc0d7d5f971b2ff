"""A small table of results, one row for each coefficient."""

from collections.abc import Iterator, Mapping

from numpy import ndarray

from ..results import Linear
from ..text import number, printable

_MOST_ROWS = 60
_FORMATS = {"p_sign": "{:.3f}", "ess": "{:,.0f}", "ess_tail": "{:,.0f}", "r_hat": "{:.3f}"}


def term_names(model: Linear) -> list[str]:
    """A name for each coefficient, class by class."""
    names = list(model.names or (f"x{j}" for j in range(model.coef.shape[-1])))
    if model.loss.outputs == 1 or model.classes is None:
        return names
    return [f"{name} [{label}]" for label in model.classes.tolist() for name in names]


class Summary(Mapping[str, ndarray]):
    """Columns by name, which print as a table. `pandas.DataFrame(dict(summary))` converts it."""

    def __init__(self, event: str | None, /, **columns: ndarray) -> None:
        self._event, self._columns = event, columns

    def __getitem__(self, name: str) -> ndarray:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def __repr__(self) -> str:
        columns = []
        for name, values in self.items():
            if name == "term":
                cells, align = [printable(term, 40) for term in values[:_MOST_ROWS]], str.ljust
            else:
                show = _FORMATS[name].format if name in _FORMATS else number
                cells, align = [show(value) for value in values[:_MOST_ROWS]], str.rjust
            width = max(map(len, [name, *cells]))
            columns.append([align(cell, width) for cell in [name, *cells]])
        lines = ["  ".join(row) for row in zip(*columns, strict=True)]
        if (more := len(self["term"]) - _MOST_ROWS) > 0:
            lines.append(f"… and {more:,} more rows")
        if self._event:
            lines.append(f"Coefficients are on the log odds of the event {self._event}.")
        return "\n".join(lines)
