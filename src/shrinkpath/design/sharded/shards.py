"""Users' Dask and device arrays, cut into shards: runs of rows, each with its own y and weights."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from scipy import sparse

from ...inputs import (
    Names,
    as_labels,
    as_offset,
    as_vector,
    column_labels,
    is_dask,
    is_foreign,
    on_host,
    one_per,
    refuse_categories,
    require_finite,
    stays_on_device,
    unmasked,
)
from .dask_arrays import are_paired, chunk_sizes, dask_passes
from .dask_frames import as_arrays, shuffles
from .device import first_not_finite
from .passes import Passes, Place


class Shard(NamedTuple):
    """Some rows. Only X may be on another device."""

    X: Any
    y: ndarray  # numbers, or labels
    weights: ndarray | None
    offset: ndarray | None
    bucket: ndarray  # rows that every split treats alike share one; -1 takes no part
    units: ndarray | None  # a number below UNITS, the same for all rows of a group
    name: str  # where a user would find these rows


UNITS = 4096  # groups are hashed into so many sampling units, which still give a standard error
# From a shard's row count, its y and groups, and its place, to each row's bucket and unit.
Deal = Callable[[int, ndarray, Any, Place], tuple[ndarray, ndarray | None]]


@dataclass(frozen=True, eq=False)
class Shards:
    """Data that is only ever seen a piece at a time. `load` makes a piece a `Shard`."""

    passes: Passes
    load: Callable[[Any, Place], Shard]
    columns: int
    buckets: int = 1
    names: Names = None
    overviews: dict[bool, Any] = field(default_factory=dict)  # so that a second fit needs no pass


def is_sharded(X: Any) -> bool:
    """Whether X is to be read through sums over rows alone."""
    return isinstance(X, Shards | Arrays) or is_dask(X) or stays_on_device(X)


def as_shards(X: Any, y: Any, weights: Any, offset: Any, labelled: bool) -> Shards:
    """Check the shapes of a sharded X and its vectors. If `labelled`, y holds classes."""
    if isinstance(X, Shards):
        return X
    return (X if isinstance(X, Arrays) else Arrays(X)).shards(y, weights, offset, labelled)


@dataclass(frozen=True, eq=False)
class Arrays:
    """X with what splits its rows: a `deal`, or else each row's bucket and unit."""

    X: Any
    buckets: int = 1
    deal: Deal | None = None
    groups: Any = None
    bucket: ndarray | None = None
    units: ndarray | None = None
    sizes: tuple[int, ...] | None = None  # of the chunks, if they had to be counted

    def counted(self, y: Any, weights: Any, offset: Any) -> "Arrays":
        """The same with known chunk sizes, from y if that is cut in the same unknown way."""
        if self.sizes is not None:
            return self
        arrays = as_arrays({"X": self.X, "y": y, "weights": weights, "offset": offset})
        X, y = arrays["X"], arrays.get("y")
        return replace(self, sizes=chunk_sizes(y if are_paired(X, y) else X))

    def shards(self, y: Any, weights: Any, offset: Any, labelled: bool) -> Shards:
        given = {"y": y, "weights": weights, "offset": offset}
        for name, side in given.items():
            if name != "y" or not labelled:
                refuse_categories(side, name)
        given |= {"groups": self.groups, "bucket": self.bucket, "units": self.units}
        sides = as_arrays({"X": self.X, **given})
        X = sides.pop("X")
        if X.ndim != 2 or not X.shape[1] > 0 or X.shape[0] == 0:
            raise ValueError(
                f"X has the shape {X.shape}. Give rows, and a known number of columns above 0."
            )
        if "y" not in sides:
            raise ValueError("y is None. Give one value per row of X.")
        sizes = self.sizes
        if sizes is None and not all(are_paired(X, side) for side in sides.values()):
            sizes = chunk_sizes(X)
        for name, side in sides.items():
            if side.ndim == 0 or (sizes and side.shape[0] > -1 and side.shape[0] != sum(sizes)):
                raise ValueError(
                    f"{name} has the shape {side.shape}. Give one value per row of X"
                    + (f": {sum(sizes)} in all." if sizes else ".")
                )
        if is_dask(X):
            passes = dask_passes(X, list(sides.values()), sizes)
            passes.count = int(bool(sizes) and np.isnan(X.shape[0]))  # to count the rows
        else:
            passes = Passes([[X, *map(on_host, sides.values())]], None)
        starts = np.cumsum([0, *sizes]) if sizes and len(sizes) > 1 else None
        load = _Loader(tuple(sides), labelled, self.deal, is_dask(X), starts, bool(shuffles(X)))
        names = tuple(map(str, column_labels(self.X) or ())) or None
        return Shards(passes, load, int(X.shape[1]), self.buckets, names)


@dataclass(frozen=True, eq=False)
class _Loader:
    """Checks a chunk of X and the matching chunks of `sides`."""

    sides: tuple[str, ...]
    labelled: bool
    deal: Deal | None
    chunked: bool
    starts: ndarray | None
    shuffled: bool  # a chunk's rows come in another order at each pass

    def __call__(self, piece: list[Any], place: Place) -> Shard:
        X, sides = piece[0], dict(zip(self.sides, map(on_host, piece[1:]), strict=True))
        count, name = X.shape[0], f"chunk {place[0]}" if self.chunked else ""
        if self.starts is not None:
            name += f", which starts at row {self.starts[place[0]]}"
        with naming(name):
            X = _real(X)
            y, weights, offset = sides["y"], sides.get("weights"), sides.get("offset")
            y = one_per(y, "y", count, "row of X") if self.labelled else as_vector(y, "y", count)
            if weights is not None:
                weights = as_vector(weights, "weights", count)
                if (negative := np.flatnonzero(weights < 0)).size:
                    raise ValueError(f"weights[{negative[0]}] is negative. Use 0 or more.")
            if offset is not None:
                offset = as_offset(offset, count, offset.shape[1] if offset.ndim > 1 else 1)
            bucket, units = sides.get("bucket", np.zeros(count, np.int8)), sides.get("units")
            if self.deal and self.shuffled and "groups" not in sides:  # deal them the same buckets
                order = _by_value(X, as_labels(y, count, np.arange(count))[1], weights, offset)
                bucket = self.deal(count, y[order], None, place)[0][order.argsort()]
            elif self.deal:
                bucket, units = self.deal(count, y, sides.get("groups"), place)
        return Shard(X, y, weights, offset, bucket, units, name)


@contextmanager
def naming(shard: object) -> Iterator[None]:
    """Make an error about the data say which shard it is in."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {shard}: {error}" if shard else str(error)) from None


def require_finite_shard(shard: Shard) -> None:
    if found := first_not_finite(shard.X):
        row, column, value = found
        with naming(shard.name):
            require_finite(sparse.coo_array(([value], ([row], [column]))), "X")


def _real(X: Any) -> Any:
    if stays_on_device(X):
        return X
    X = on_host(X) if is_foreign(X) else unmasked(X, "X")
    if not isinstance(X, ndarray) or X.dtype.kind not in "biuf":
        raise ValueError(
            f"X is a {type(X).__name__} of {X.dtype}. Shards must be dense arrays of real numbers."
        )
    return np.asarray(X)


def _by_value(*parts: Any) -> ndarray:
    """An order of some rows that depends on their values alone."""
    table = np.column_stack([on_host(part) for part in parts if part is not None])
    rows = np.ascontiguousarray(table).view(f"V{table.shape[1] * table.itemsize}")
    return rows[:, 0].argsort()
