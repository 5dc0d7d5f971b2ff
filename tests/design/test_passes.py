"""Tasks that run side by side share their passes, and none is left waiting."""

import threading
from operator import add

import numpy as np
import pytest

from shrinkpath.design.base import Block, Blocks
from shrinkpath.design.sharded.passes import Passes
from shrinkpath.solvers.quantiles import quantile_in_passes


def load(piece, place):
    return piece


def power_sum(passes, power):
    return passes.total(load, lambda value: value**power, add)


def test_nested_tasks_take_as_many_passes_as_the_longest():
    passes = Passes(range(20), {})

    def sums(count):
        return [power_sum(passes, power) for power in range(count)]

    found = passes.together(lambda most: passes.together(sums, range(most)), [1, 4, 3])
    assert found[1] == [[], [20], [20, 190], [20, 190, 2470]]
    assert passes.count == 3


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_pass_that_fails_ends_every_task(error):
    passes = Passes([2], None)

    def fail(value):
        raise error

    def task(k):
        return [passes.total(load, fail if (k, step) == (2, 1) else abs, add) for step in range(9)]

    with pytest.raises(error):
        passes.together(lambda _: passes.together(task, range(3)), range(2))
    assert passes.count == 2
    assert not [thread for thread in threading.enumerate() if "shrinkpath-fit" in thread.name]
    assert passes.together(lambda power: power_sum(passes, power), [1, 3]) == [2, 8]


@pytest.mark.parametrize("level", [0.1, 0.5, 0.75])
@pytest.mark.parametrize("shift", [0, -1e9])
def test_a_quantile_from_passes_is_that_of_repeated_values(level, shift):
    rng = np.random.default_rng(0)
    values = shift + np.append(rng.standard_cauchy(150), np.round(rng.standard_normal(50)))
    counts = np.arange(200) % 4 + 1
    runs = np.split(np.arange(200), [3, 120])
    blocks = Blocks([Block(None, values[run], counts[run] / 500, None) for run in runs], 0)
    expected = np.quantile(values.repeat(counts), level, method="averaged_inverted_cdf")
    assert quantile_in_passes(blocks, lambda block: block.y, level) == pytest.approx(
        expected, 1e-15
    )
