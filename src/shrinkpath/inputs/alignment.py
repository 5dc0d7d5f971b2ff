"""Keep what users have labelled, by row or by column, from being matched by position instead."""

from collections.abc import Mapping
from typing import Any

from .frames import Names
from .libraries import is_dask


def row_labels(values: Any) -> Any:
    """The index of a pandas or Dask series or frame; None for anything else."""
    kind = type(values)
    return values.index if hasattr(kind, "loc") and hasattr(kind, "index") else None


def require_aligned(**arguments: Any) -> None:
    """Refuse arguments whose indexes put the same rows in different orders.

    Reordering would be a guess: if one index was reset after a shuffle, the positions are right.
    """
    indexes = {
        name: index
        for name, values in arguments.items()
        if values is not None and (index := row_labels(values)) is not None
    }
    if len(indexes) > 1 and not all(map(is_dask, indexes.values())):  # or else partitions check
        require_same_order(indexes)


def require_same_order(indexes: dict[str, Any]) -> None:
    """The same for their indexes, which are computed if need be."""
    (first, reference), *others = (
        (name, index.compute() if is_dask(index) else index) for name, index in indexes.items()
    )
    for name, index in others:
        if not index.equals(reference) and _are_at_odds(reference, index):
            raise ValueError(
                f"{name} has {first}'s index in another order. Give {name}.loc[{first}.index] to "
                f"match rows by label, or {name}.to_numpy() to match them by position."
            )


def _are_at_odds(one: Any, other: Any) -> bool:
    if len(one) != len(other) or one.nlevels != other.nlevels:
        return False
    ours, theirs = one[one.isin(other)], other[other.isin(one)]
    if len(ours) == len(theirs) == len(one):
        return not ours.equals(theirs)
    # Whole numbers that only overlap say nothing, as a transformed X is often numbered afresh.
    return one.dtype.kind not in "iu" and not ours.unique().equals(theirs.unique())


def in_column_order(values: Any, name: str, names: Names, count: int) -> Any:
    """A dict's or a series' values, in the order of X's `count` columns. Others pass through."""
    is_dict = isinstance(values, Mapping)
    if not is_dict and row_labels(values) is None:
        return values
    keys = list(map(str, values if is_dict else values.index))
    given = list(values.values()) if is_dict else values.to_numpy()
    positions = list(map(str, range(count)))
    for wanted in (names, positions):
        if wanted and len(keys) == count and set(keys) == set(wanted):
            by_key = dict(zip(keys, given, strict=True))
            return [by_key[key] for key in wanted]
    if not (names or is_dict):  # X has no names to disagree with
        return given
    wanted = names or positions
    unknown, missing = set(keys) - set(wanted), set(wanted) - set(keys)
    if unknown:
        fault = f"has the key {min(unknown)!r}, which is no column of X"
    else:
        fault = f"lacks the column {min(missing)!r}" if missing else "repeats a key"
    raise ValueError(
        f"{name} {fault}. Give one value for each column of X: by its "
        f"{'name' if names else 'position'}, or in a list."
    )
