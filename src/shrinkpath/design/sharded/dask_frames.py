"""Dask frames as Dask arrays whose rows still belong together.

Dask optimises each frame by itself, so X and y from one merge would each run a shuffle of their
own. A shuffle through the disk or between workers leaves rows in the order of their arrival.
"""

import operator
import uuid
from typing import Any

import numpy as np
from numpy import ndarray

from ...inputs import as_matrix, is_dask, is_foreign, require_same_order, row_labels

_BARRIERS = ("zpartd-", "shuffle-barrier-")  # keys that show such a shuffle is yet to run
_OUTPUTS = ("diskshuffle-", "p2pshuffle-", "hashjoinp2p-")


def shuffles(values: Any) -> set[str]:
    """The names of the shuffles of unrepeatable order that computing a collection would run."""
    if not is_dask(values):
        return set()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in values.__dask_graph__()}
    pending = any(name.startswith(_BARRIERS) for name in names)
    return {name for name in names if pending and name.startswith(_OUTPUTS)}


def as_arrays(given: dict[str, Any]) -> dict[str, Any]:
    """X and its vectors, by name, as Dask, device or NumPy arrays. Any that are None drop out."""
    given = {name: values for name, values in given.items() if values is not None}
    _require_one_shuffle(given)
    by_count: dict[int, dict[str, Any]] = {}
    for name, values in given.items():
        if is_dask(values) and row_labels(values) is not None:
            by_count.setdefault(values.npartitions, {})[name] = values
        elif not (is_dask(values) or is_foreign(values)):
            given[name] = np.asanyarray(values)
    if len(by_count) > 1:
        firsts = (next(iter(frames.items())) for frames in by_count.values())
        require_same_order({name: frame.index for name, frame in firsts})
    for frames in by_count.values():
        given |= _from_one_graph(frames)
    if by_count:  # optimising may have given the frames a shuffle that the rest don't share
        _require_one_shuffle(given)
    return given


def _require_one_shuffle(given: dict[str, Any]) -> None:
    found = {name: shuffles(values) for name, values in given.items()}
    for name in given:
        if found[name] != found["X"]:
            other = "these folds" if name in ("bucket", "units") else name
            raise ValueError(
                f"X and {other} don't come from the same Dask shuffle, so their rows may be in "
                "different orders. After a merge, shuffle, sort or set_index, call "
                "frame = frame.persist(), and take them all from that frame."
            )


def _from_one_graph(frames: dict[str, Any]) -> dict[str, Any]:
    """Arrays from frames with as many partitions each, which are computed together."""
    import dask.array
    from dask.highlevelgraph import HighLevelGraph
    from dask.task_spec import Task, TaskRef

    first, *rest = frames.values()
    joint = first.map_partitions(
        _values,
        *rest,
        names=tuple(frames),
        meta=(None, object),
        enforce_metadata=False,
        align_dataframes=False,
    )
    parts = joint.to_delayed()
    if len(shuffles(parts[0])) > len(shuffles(first)):  # the optimiser has split a shuffle
        parts = joint.to_delayed(optimize_graph=False)

    def array(position: int, frame: Any) -> Any:
        name, width = f"values-{uuid.uuid4().hex}", [len(frame.columns)] if frame.ndim > 1 else []
        keys = [(name, k, *[0] * len(width)) for k in range(len(parts))]
        tasks: dict[Any, Any] = {
            key: Task(key, operator.getitem, TaskRef(part.key), position)
            for key, part in zip(keys, parts, strict=True)
        }
        graph = HighLevelGraph.from_collections(name, tasks, parts[:1])
        dtype = float if width else frame.dtype if isinstance(frame.dtype, np.dtype) else object
        return dask.array.Array(graph, name, ((np.nan,) * len(parts), *zip(width)), dtype)

    return {name: array(position, frames[name]) for position, name in enumerate(frames)}


def _values(*partitions: Any, names: tuple[str, ...]) -> list[ndarray]:
    pairs = list(zip(names, partitions, strict=True))
    for name, partition in pairs[1:]:
        if not partition.index.equals(partitions[0].index):
            raise ValueError(
                f"{name} and {names[0]} have different indexes. Take them from one Dask frame, or "
                f"give {name}.to_dask_array() to match rows by position."
            )
    return [as_matrix(part).values if name == "X" else part.to_numpy() for name, part in pairs]
