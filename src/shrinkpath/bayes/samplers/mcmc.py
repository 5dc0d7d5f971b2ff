"""Run chains on threads: warm them up, draw, and go on for as long as they have not mixed."""

from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from ...errors import ConvergenceError
from ...progress import Progress
from ...threads import checkpoint, parallel_map
from .chains import Chain
from .diagnostics import diagnose

_MOST_THINNING = 64  # chains that need more are refused, since a firmer prior would serve better
_LEAST_ESS = 100  # for an interval's ends to be roughly right
_MOST_R_HAT = 1.05
_SECONDS = 0.05  # between looks at Ctrl-C
_MOST_VALUES = 200_000  # in one batch of iterations
# Each window of the warm-up: its share, its learning rate, and whether the chain adapts after it.
_WINDOWS = (0.2, 0.5, True), (0.45, 0.25, True), (0.35, 0.1, False)


class Effort(NamedTuple):
    """How much to draw. None leaves the choice to the chains."""

    draws: int
    chains: int
    warmup: int | None
    thin: int | None


class _Unmixed(NamedTuple):
    shortfall: float  # the effective sample size that is needed, over the least one
    signs: str


def sample(
    chains: Sequence[Chain],
    effort: Effort,
    watched: Callable[[ndarray], Sequence[ndarray]],
    threaded: bool,
) -> ndarray:
    """The chains' values, (chains, draws, values). `watched` picks out what must have mixed.

    Without a `thin`, chains that have not mixed double their length and keep every other draw.
    """
    draws, spacing = effort.draws, effort.thin or 1
    warmup = chains[0].warmup if effort.warmup is None else effort.warmup
    values = np.empty((len(chains), draws, len(chains[0].state.values)))

    def every(task: Callable[[int], None]) -> None:
        if threaded:
            parallel_map(task, range(len(chains)))
        else:
            for k in range(len(chains)):
                task(k)

    with Progress("Sampling", len(chains) * (warmup + draws * spacing)) as progress:

        def start(k: int) -> None:
            _warm_up(chains[k], warmup, progress)
            _run(chains[k], values[k], spacing, 0.0, progress)

        def extend(k: int, spacing: int) -> None:
            values[k, : draws // 2] = values[k, 1 + draws % 2 :: 2]
            _run(chains[k], values[k, draws // 2 :], spacing, 0.0, progress)

        every(start)
        while effort.thin is None and (unmixed := _unmixed(watched(values))):
            # Past a few doublings, the effective sample size grows no faster than the run.
            hopeless = spacing >= 8 and unmixed.shortfall * spacing > 2 * _MOST_THINNING
            if spacing == _MOST_THINNING or hopeless:
                raise ConvergenceError(
                    f"The chains have not mixed after {draws * spacing:,} iterations each: "
                    f"{unmixed.signs}. Use a firmer prior ('normal', or a larger alpha), drop "
                    f"nearly duplicate columns, or set thin={4 * _MOST_THINNING} to run longer "
                    "with no check, and read summary() yourself."
                )
            spacing *= 2
            progress.extend(len(chains) * (draws - draws // 2) * spacing)
            every(partial(extend, spacing=spacing))
    return values


def _warm_up(chain: Chain, length: int, progress: Progress) -> None:
    """The last window tunes the proposals to what the others learnt."""
    for share, learning_rate, adapts in _WINDOWS:
        trace = np.empty((round(share * length), len(chain.state.values)))
        _run(chain, trace, 1, learning_rate, progress)
        if adapts and len(trace):
            chain.adapt(trace)


def _run(
    chain: Chain, kept: ndarray, spacing: int, learning_rate: float, progress: Progress
) -> None:
    """Fill `kept` with every `spacing`-th iteration. How they are batched changes no result."""
    done, batch, total = 0, 1, len(kept) * spacing
    while done < total:
        checkpoint()
        trace, began = np.empty((min(batch, total - done), kept.shape[1])), perf_counter()
        chain.advance(trace, learning_rate)
        if not np.isfinite(trace).all():
            raise ConvergenceError(
                "The draws overflow: the posterior is improper or nearly so, as when a few columns "
                "fit y exactly. Give a dispersion, or use prior='normal' with a given alpha."
            )
        chosen = trace[(spacing - 1 - done) % spacing :: spacing]
        kept[done // spacing :][: len(chosen)] = chosen
        done += len(trace)
        progress.advance(len(trace))
        affordable = len(trace) * _SECONDS / (perf_counter() - began + 1e-9)
        batch = max(int(min(affordable, _MOST_VALUES / kept.shape[1])), 1)


def _unmixed(quantities: Sequence[ndarray]) -> _Unmixed | None:
    """What shows that the chains have not mixed. Few draws can only be held to looser limits."""
    chains, draws = quantities[0].shape[:2]
    bulk, r_hat, tail = np.hstack([np.reshape(diagnose(values), (3, -1)) for values in quantities])
    ess = np.minimum(bulk, tail)
    least, most = min(_LEAST_ESS, chains * draws / 10), max(_MOST_R_HAT, 1 + 20 / draws)
    if draws < 20 or (ess.min() >= least and r_hat.max() <= most):
        return None
    return _Unmixed(
        least / ess.min(),
        f"the least effective sample size is {ess.min():.0f} (it must reach {least:.0f}), and the "
        f"largest R-hat is {r_hat.max():.3f} (it must fall to {most:.3g})",
    )
