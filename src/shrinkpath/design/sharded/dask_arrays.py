"""Lining up the chunks of a Dask X with those of its vectors, in one graph for every pass."""

import uuid
from typing import Any

import numpy as np
from numpy import ndarray

from ...inputs import is_dask, on_host
from .passes import Passes


def are_paired(X: Any, side: Any) -> bool:
    """Whether two arrays have chunks of unknown size, as many each, to be matched one to one."""
    return (
        all(is_dask(array) and array.ndim and np.isnan(array.shape[0]) for array in (X, side))
        and X.numblocks[0] == side.numblocks[0]
    )


def chunk_sizes(array: Any) -> tuple[int, ...]:
    """The rows in each chunk. Unknown ones cost a pass."""
    if not is_dask(array):
        return (array.shape[0],)
    return (array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array).chunks[0]


def dask_passes(X: Any, sides: list[Any], sizes: tuple[int, ...] | None) -> Passes:
    import dask.array
    from dask.task_spec import List, TaskRef

    def aligned(side: Any) -> Any:
        if not is_dask(side):
            values, name = on_host(side), f"rows-{uuid.uuid4().hex}"
            return dask.array.from_array(values, (sizes, *values.shape[1:]), name=name)
        if are_paired(X, side):
            return side
        known = side.copy().compute_chunk_sizes() if np.isnan(side.shape[0]) else side
        return known.rechunk({0: sizes})

    arrays = [X, *map(aligned, sides)]
    arrays = [array.rechunk({1: -1}) if array.ndim > 1 else array for array in arrays]
    # Optimised as one, arrays that come from the same source read it once.
    graph = dask.highlevelgraph.HighLevelGraph.merge(*(array.dask for array in arrays))
    keys = [list(dask.core.flatten(array.__dask_keys__())) for array in arrays]
    tasks = dict(dask.array.optimize(graph, keys))
    parts = [List(*map(TaskRef, part)) for part in zip(*keys, strict=True)]
    return Passes(parts, _sent_once(tasks))


def _sent_once(tasks: dict[Any, Any]) -> dict[Any, Any]:
    """Move the NumPy arrays that a graph embeds to the cluster, if there is one, for all passes.

    They go as tasks, so the scheduler can make them again if a worker dies.
    """
    import dask

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    embedded = {
        key: task
        for key, task in tasks.items()
        if isinstance(getattr(task, "value", task), ndarray)
    }
    if not (embedded and hasattr(client, "scatter")):
        return tasks
    futures = client.get(embedded, list(embedded), sync=False)  # type: ignore[union-attr]
    return tasks | dict(zip(embedded, futures, strict=True))
