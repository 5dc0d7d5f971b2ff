"""The one loop over folds, bootstrap draws and simulated data sets."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from ..design import Design
from ..design.sharded import ShardedDesign
from ..threads import checkpoint, parallel_map, serial_blas

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_THREADS = 30_000  # entries of X; below this a fit is mostly Python, which threads only slow


def run_tasks(
    task: Callable[[Item], Result], items: Iterable[Item], design: Design
) -> list[Result]:
    """Run a task for each item, on threads if fits to a design of this size gain from them."""

    def run(item: Item) -> Result:
        checkpoint()
        return task(item)

    if isinstance(design, ShardedDesign):
        return design.together(run, items)
    if design.entries >= _WORTH_THREADS:
        return parallel_map(run, items)
    with serial_blas():
        return [run(item) for item in items]
