"""A table of raw cells, with what its file tells about how they are written."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...text import quoted
from ...threads import cached_property
from ..cells.dates import Order, read_dates
from ..cells.levels import spelt_as
from ..cells.numbers import Mark, Spellings, plain_numbers, read_numbers
from ..cells.spelling import SAMPLE, Cells, Parsed, folded, sample, spread
from ..options import Reading

NO_HEADER = "If the file has none, give --header 0, and name columns by number: 1, 2, 3."


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of Arrow cells. Names may repeat until one is asked for."""

    cells: pa.Table
    notes: list[str] = field(default_factory=list)  # what reading skipped or guessed
    aliases: dict[str, tuple[str, ...]] | None = None  # from a sheet's lines of names
    delimiter: str = ""  # of a text file
    guessed_encoding: str = ""  # where it isn't UTF-8
    reading: Reading = field(default_factory=Reading)  # as the user gave it
    positions: np.ndarray | None = None  # of these rows in the table as read

    def __len__(self) -> int:
        return self.cells.num_rows

    def __getitem__(self, name: str) -> Cells:
        return self.cells.column(self._places[self.find(name)][0])

    @cached_property
    def names(self) -> list[str]:
        return self.cells.column_names

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(name, []).append(place)
        return places

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name, key in zip(self.names, name_keys(self.names), strict=True):
            names.setdefault(key, []).append(name)
        others: dict[str, list[str]] = {}
        for name, aliases in (self.aliases or {}).items():
            for key in dict.fromkeys(name_keys(aliases)) if name in self._places else ():
                others.setdefault(key, []).append(name)
        return others | names

    @cached_property
    def _known(self) -> dict[Any, Any]:
        """What has been worked out from the cells: judging a column and using it both need it."""
        return {}

    def numbers(self, name: str, mark: Mark = ".", unit: str = "") -> Parsed:
        """Read a column as numbers."""
        if (name, mark, unit) not in self._known:
            self._known[name, mark, unit] = read_numbers(self[name], mark, unit)
        return self._known[name, mark, unit]

    def dates(self, name: str, order: Order, zone: str) -> Parsed:
        """Read a column as days."""
        if (name, order, zone) not in self._known:
            self._known[name, order, zone] = read_dates(self[name], order, zone)
        return self._known[name, order, zone]

    def is_plain(self, name: str) -> bool:
        """Return whether a column has numbers as a program writes them, or isn't text at all."""
        if name not in self._known:
            cells, points = (
                self[name],
                self.reading.decimal or ("." if self.delimiter == "," else None),
            )
            self._known[name] = not pa.types.is_string(cells.type) or (
                points == "." and plain_numbers(spread(cells, SAMPLE), ".") is not None
            )
        return self._known[name]

    def matches(self, name: str) -> list[str]:
        """Return the columns with this very name, or else with it in another spelling."""
        exact = [name] * len(self._places.get(name, ()))
        return exact or self._by_key.get(name_keys([name])[0], [])

    def find(self, name: str) -> str:
        """Return the table's own spelling of a column's name."""
        found = self.matches(name)
        if len(set(found)) > 1:
            raise ValueError(f"{quoted([name])} could be {quoted(found, 6)}. Give one of those.")
        if len(found) > 1:
            raise ValueError(
                f"The table has {len(found)} columns named {quoted([name])}. Rename or remove "
                "all but one."
            )
        if not found:
            raise self.lacks([name])
        return found[0]

    def lacks(self, names: Sequence[str]) -> ValueError:
        """Return the error for columns that the table should have."""
        close = difflib.get_close_matches(names[0], self.names, n=1, cutoff=0.75)
        hint = f" Is it {quoted(close)}?" if close and len(names) == 1 else ""
        if self.guessed_encoding:
            hint += f" The file was read as {self.guessed_encoding}; if not, give --encoding."
        guessed = self.aliases is not None and self.reading.header is None
        headless = f" {NO_HEADER}" * (guessed and (not close or names[0].isdigit()))
        return ValueError(
            f"The table has no column {quoted(names, 10)}.{hint} Check the row of column names, "
            f"which reads {quoted(self.names, 20) or 'nothing'}.{headless}"
        )

    def where(self, keep: np.ndarray) -> "Table":
        """Return the rows marked in ``keep``."""
        if keep.all():
            return self
        positions = np.flatnonzero(keep) if self.positions is None else self.positions[keep]
        return replace(self, cells=self.cells.filter(keep), positions=positions)

    def without(self, missing: Sequence[str]) -> "Table":
        """Return the table with no value in the cells that are spelt as any of `missing`."""
        if not missing:
            return self
        columns = [pc.if_else(spelt_as(c, missing), None, c) for c in self.cells.columns]
        return replace(self, cells=pa.table(columns, self.names))

    def row_name(self, row: int) -> str:
        """Name a row for a message, counting from the first one below the column names."""
        return f"data row {(row if self.positions is None else self.positions[row]) + 1:,}"

    @cached_property
    def usual_mark(self) -> Mark | None:
        """The decimal mark of the columns of numbers that show one, if they agree."""
        marks = set()
        for cells in self.cells.columns:
            if pa.types.is_string(cells.type):
                spellings = Spellings.of(sample(cells, 400))
                if spellings.shaped().sum() > 0.9 * len(spellings.digits):
                    marks.add(spellings.mark())
        marks.discard(None)
        return marks.pop() if len(marks) == 1 else None


def name_keys(names: Sequence[str]) -> list[str]:
    """Return what is left of column names without case, spaces and underscores."""
    return [re.sub("[ _]", "", key) for key in folded(names)]
