"""Users' text and numbers, made fit to show in a message, a terminal, a figure or a page."""

import math
import re
from collections.abc import Sequence

# Control characters drive a terminal and are illegal in SVG; bidirectional marks reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object, width: int | None = None) -> str:
    r"""Return ``text`` with control characters spelt out, cut in the middle to ``width``.

    Examples
    --------
    >>> print(printable("red\x1b[31m"), printable("a very long name", 9))
    red\x1b[31m a ve…name
    """
    shown = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))
    if width is None or len(shown) <= width:
        return shown
    tail = (width - 1) // 2
    return f"{shown[: width - 1 - tail]}…{shown[-tail:]}"


def number(value: float, digits: int = 3) -> str:
    """Round to significant digits, with an exponent only where zeros would crowd them out.

    Examples
    --------
    >>> number(25432.1), number(-0.012345), number(2e-7), number(0.0)
    ('25,432', '-0.0123', '2.00e-07', '0')
    """
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"
    magnitude = int(f"{value:.{digits - 1}e}".partition("e")[2])  # after rounding
    if not -4 <= magnitude < 12:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(digits - 1 - magnitude, 0)}f}"


def quoted(words: Sequence[object], limit: int = 3) -> str:
    """List users' words in a message.

    Examples
    --------
    >>> quoted(list("abcde"))
    '"a", "b", "c" and 2 more'
    """
    shown = ", ".join(f'"{printable(word, 60)}"' for word in words[:limit])
    return shown if len(words) <= limit else f"{shown} and {len(words) - limit:,} more"


def counted(count: int, noun: str = "row") -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
