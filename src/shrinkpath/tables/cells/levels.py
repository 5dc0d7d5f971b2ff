"""Cells as the levels of a category."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .spelling import NO, YES, Cells, distinct, flags, fold, is_missing, matching, tidy

_RARE = 0.1  # of a level's commonest spelling: another that is rarer is a slip
_FEWEST_ROWS = 3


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


def read_levels(cells: Cells, boolean: bool = False, cased: Collection[str] = ()) -> Levels:
    """Read cells as categories, joining the spellings of each but the `cased` keys.

    Examples
    --------
    >>> levels = read_levels(pa.array([" Male", "Male", "MALE", "NA", None]))
    >>> levels.labels, levels.codes
    (['Male', 'NA', ''], array([0, 0, 0, 1, 2], dtype=int32))
    """
    words, places = distinct(cells)
    if matching(words, r"^(?:-?\d+\.?\d*)?$").all():
        words = _without_point(words)
    keys = _without_stop(fold(words))
    if cased:
        keys = pc.if_else(pc.is_in(keys, pa.array(cased)), _without_stop(tidy(words)), keys)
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


def spelt_as(cells: Cells, spellings: Sequence[str]) -> np.ndarray:
    """Return which cells are any of these. Letter case counts in all but plain words.

    Examples
    --------
    >>> spelt_as(pa.array(["UNKNOWN", "9.0", "NA", "Na"]), ["unknown", "9", "NA"])
    array([ True,  True,  True, False])
    """
    words, places = distinct(cells)
    words, given = (_without_point(tidy(text)) for text in (words, pa.array(spellings)))
    plain = fold(given.filter([_is_plain_word(word) for word in spellings]))
    return flags(pc.or_(pc.is_in(words, given), pc.is_in(fold(words), plain)))[places]


def spellings_by_case(cells: Cells) -> dict[str, Counter[str]]:
    """Return, for each key that is written in several letter cases, the rows of each."""
    words, places = distinct(cells)
    keys, forms = _without_stop(fold(words)), _without_stop(tidy(words))
    if len(pc.unique(keys)) == len(pc.unique(forms)):
        return {}
    found: dict[str, Counter[str]] = {}
    rows = np.bincount(places).tolist()
    for key, form, count in zip(keys.to_pylist(), forms.to_pylist(), rows, strict=True):
        found.setdefault(key, Counter())[form] += count
    return {key: counts for key, counts in found.items() if len(counts) > 1}


def cased_keys(spellings: dict[str, Counter[str]], alone: bool = False) -> list[str]:
    """Return the keys whose levels case tells apart, as it does AA and Aa, or mW and MW.

    It does in codes if some are often written in two ways, unless plain words are too; and in a
    word that is `alone` in its column, which would otherwise be constant.

    Examples
    --------
    >>> cased_keys({"aa": Counter(AA=50, Aa=40)}), cased_keys({"aa": Counter(AA=50, Aa=1)})
    (['aa'], [])
    >>> cased_keys({"male": Counter(Male=50, MALE=40)})
    []
    """
    codes = [key for key in spellings if alone or not all(map(_is_plain_word, spellings[key]))]
    mixed = {key for key in spellings if _has_rivals(spellings[key])}
    return sorted(codes) if mixed and mixed <= {*codes} else []


def _has_rivals(counts: Counter[str]) -> bool:
    """Whether a key's second spelling is too common to be a slip."""
    (_, first), (_, second) = counts.most_common(2)
    return second >= max(_FEWEST_ROWS, _RARE * first)


def _is_plain_word(form: str) -> bool:
    letters = [letter for letter in form.lower() if letter.isalpha()]
    usual = (form.lower(), form.upper(), form.title(), form.capitalize())
    return len(letters) > 2 and len(set(letters)) > 1 and (form in usual or " " in form)


def _without_point(text: Cells) -> Cells:
    """pandas writes whole numbers with a point where their column has a blank."""
    return pc.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1")


def _without_stop(text: Cells) -> Cells:
    return pc.replace_substring_regex(text, r"([a-zA-Z])\.$", r"\1")
