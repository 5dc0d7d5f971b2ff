"""Refusing, before any work is done, a design that can't fit in memory."""

from decimal import Decimal

from ...text import counted, quoted
from ...threads import thread_count
from ..columns.target import Target
from ..read.machine import memory_limit
from ..terms.encoding import Encoding
from .procedure import ALPHAS, FOLDS, L1_RATIOS

_PATH_BYTES = 8 * ALPHAS * len(L1_RATIOS) * (FOLDS + 1)  # for each coefficient, in one tuning


def require_room(encoding: Encoding, rows: int, target: Target) -> None:
    """Raise if the design, with its copies for the folds that run at once, is past the limit."""
    one_fit = 2 * encoding.size(rows)[0] + _PATH_BYTES * encoding.width * target.scores
    needed, limit = one_fit * (1 + min(thread_count(), FOLDS)), memory_limit()
    if needed <= limit:
        return
    remedy = "Use fewer rows or columns."
    if encoding.degree > 1:
        remedy = "Lower --degree, or --ignore some columns."
    elif encoding.categories:
        widest = max(encoding.categories, key=lambda feature: len(feature.groups))
        if 2 * len(widest.groups) > encoding.width:
            remedy = f"Most terms are levels of {quoted([widest.name])}; --ignore it."
    raise ValueError(
        f"The design has {counted(rows)} and {_large(encoding.width)} terms, which need about "
        f"{_large(-(-needed // 10**9))} GB of memory, and the limit here is {limit / 1e9:,.1f} GB. "
        f"{remedy}"
    )


def _large(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"{Decimal(count):.1e}"  # it may overflow a float
