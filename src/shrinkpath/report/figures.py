"""What every figure shares: the house style, literal labels and export to a page."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..text import printable

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, AMBER = PALETTE = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#e69f00",
)
INK, GREY, FAINT = "#1d2733", "#6b7785", "#d5dbe1"

SIZE = (6.0, 3.8)  # inches; still legible when a phone scales it down

_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Source Han Sans SC",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "WenQuanYi Zen Hei",
    "Arial Unicode MS",
)


@cache
def _style() -> dict[Any, Any]:
    installed = set(font_manager.get_font_names())
    return {
        "font.family": [
            "DejaVu Sans",
            *(name for name in _CJK_FONTS if name in installed),
            "sans-serif",
        ],
        "font.size": 10,
        "text.color": INK,
        "text.usetex": False,
        "text.parse_math": True,
        "axes.prop_cycle": matplotlib.rcsetup.cycler(color=PALETTE),
        "axes.edgecolor": GREY,
        "axes.labelcolor": INK,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "xtick.color": GREY,
        "ytick.color": GREY,
        "xtick.labelcolor": INK,
        "ytick.labelcolor": INK,
        "legend.frameon": False,
        "figure.constrained_layout.use": True,
        "svg.fonttype": "none",  # text stays text, drawn in the reader's own fonts
        "svg.hashsalt": "shrinkpath",  # the same figure gives the same bytes
    }


@contextmanager
def house_style() -> Iterator[None]:
    """Apply the house style to what is drawn inside; also works as ``@house_style()``."""
    with matplotlib.rc_context(_style()):
        yield


@house_style()
def new_figure(size: tuple[float, float] = SIZE) -> Figure:
    """Return a figure for a page. pyplot doesn't know it, so it opens no window."""
    return Figure(figsize=size)


@house_style()
def page_axes(size: tuple[float, float] = SIZE) -> Axes:
    """Return the single axes of a new figure for a page."""
    return new_figure(size).add_subplot()


@house_style()
def user_axes(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    """Return ``ax``, or new axes that ``plt.show()`` and notebooks will display."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(figsize=size).add_subplot()


def literal(text: object, width: int = 40) -> str:
    r"""Return a user's text as a label that matplotlib draws as written, not as mathematics.

    Examples
    --------
    >>> print(literal("$ in, $ out"))
    \$ in, \$ out
    """
    return printable(text, width).replace("$", r"\$")


@house_style()
def inline_svg(figure: Any) -> Markup:
    """Return a figure, or the figure that some axes are in, as an ``<svg>`` element."""
    buffer = io.StringIO()
    with warnings.catch_warnings():
        # Only the reader's browser needs the glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.figure.savefig(buffer, format="svg", metadata=blank, dpi=150)
    svg = buffer.getvalue()
    # Groups are numbered afresh in each figure, and a page's ids must be unique.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))
