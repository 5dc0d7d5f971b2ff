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


def test_a_submitted_request_rides_on_the_next_pass():
    passes = Passes(range(20), {})
    count = passes.submit(load, lambda _: 1, add)
    assert (power_sum(passes, 1), count.result(0), passes.count) == (190, 20, 1)


@pytest.mark.parametrize("count", [1, 3])
def test_tasks_keep_to_the_threads_allowed_and_passes_to_the_callers(monkeypatch, count):
    monkeypatch.setenv("SHRINKPATH_THREADS", str(count))
    passes = Passes([0], None)

    def threads(_):
        return threading.get_ident(), passes.total(load, lambda _: threading.get_ident(), add)

    found = passes.together(lambda _: passes.together(threads, range(5)), range(40))
    fitting, summing = np.reshape(found[:32], (-1, 2)).T
    assert len(set(fitting)) == count and set(summing) == {threading.get_ident()}
    assert passes.count == 2


def test_a_task_may_make_passes_over_other_data():
    passes, other = Passes([2], None), Passes([3], None)

    def task(power):
        return other.together(lambda k: power_sum(other, k), [1, 2]), power_sum(passes, power)

    assert passes.together(task, [3]) == [([3, 9], 8)]


@pytest.mark.parametrize("in_pass", [True, False])
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failure_unwinds_every_task(error, in_pass):
    passes, ended, before = Passes([2], None), [], set(threading.enumerate())

    def fail(value):
        raise error

    def task(k):
        try:
            for step in range(9):
                function = fail if (k, step) == (2, 1) else abs
                passes.total(load, function, add) if in_pass else function(power_sum(passes, 1))
        finally:
            ended.append(k)

    with pytest.raises(error):
        passes.together(lambda _: passes.together(task, range(3)), range(2))
    assert passes.count == 2 and sorted(ended) == [0, 0, 1, 1, 2, 2]
    assert set(threading.enumerate()) <= before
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
