"""Cells as the levels of a category."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .spelling import NO, YES, Cells, distinct, fold, is_missing


@dataclass(frozen=True, eq=False)
class Levels:
    """A column read as categories. The key "" stands for an empty cell."""

    codes: np.ndarray  # each row's place in keys
    keys: list[str]  # folded, to match by
    labels: list[str]  # the commonest spelling, to show

    def __getitem__(self, rows: np.ndarray | slice) -> "Levels":
        return Levels(self.codes[rows], self.keys, self.labels)

    def __len__(self) -> int:
        return self.codes.size

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the rows, or their total weight, at each key."""
        return np.bincount(self.codes, weights, minlength=len(self.keys))


def read_levels(cells: Cells, boolean: bool = False) -> Levels:
    """Read cells as categories, joining the spellings of each.

    Examples
    --------
    >>> levels = read_levels(pa.array([" Male", "Male", "MALE", "NA", None]))
    >>> levels.labels, levels.codes
    (['Male', 'NA', ''], array([0, 0, 0, 1, 2], dtype=int32))
    """
    words, places = distinct(cells)
    keys = pc.replace_substring_regex(fold(words), r"([a-z])\.$", r"\1")
    if boolean:
        keys = pc.if_else(is_missing(keys), "", keys)
        keys = pc.if_else(pc.is_in(keys, pa.array(NO)), "false", keys)
        keys = pc.if_else(pc.is_in(keys, pa.array(YES)), "true", keys)
    keys, key_of_word = distinct(keys)
    by_use = np.argsort(-np.bincount(places, minlength=len(words)), kind="stable")
    commonest = by_use[np.unique(key_of_word[by_use], return_index=True)[1]]
    labels = pc.utf8_trim_whitespace(words.take(commonest))
    labels = pc.if_else(pc.equal(keys, ""), "", labels)
    composed = [unicodedata.normalize("NFC", label) for label in labels.to_pylist()]
    return Levels(key_of_word[places], keys.to_pylist(), composed)
