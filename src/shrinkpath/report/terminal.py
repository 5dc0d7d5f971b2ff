"""A table model on one screen."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ..text import counted, number, printable
from . import wording
from .findings import Coefficient, Findings

_TERMS_SHOWN = 10
_WARNINGS_SHOWN = 5


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text), style)  # a Text is never read as markup


def screen(found: Findings) -> Iterator[RenderableType]:
    """Yield the result, the largest effects, and then what the user should know."""
    title = f"Predicting {printable(found.target, 60)}"
    yield Text.assemble((title, "bold"), f" ({wording.subject(found)})")
    yield ""
    yield _line(f"{wording.headline(found)} {wording.verdict(found)}", "bold")
    yield _line(wording.error_detail(found), "dim")
    yield ""
    shown = wording.by_importance(found)[:_TERMS_SHOWN]
    yield Padding(_effects(shown, len(found.coefficients)), (0, 0, 0, 2), expand=False)
    yield ""
    yield _line(f"{wording.effect_meaning(found)} Intervals: {found.intervals}.", "dim")
    yield _line(wording.penalty(found), "dim")
    for note in (*wording.left_out(found), *found.notes):
        yield _line(note)
    for warning in found.warnings[:_WARNINGS_SHOWN]:
        yield Text.assemble(("Check: ", "bold yellow"), _line(warning))
    if hidden := len(found.warnings[_WARNINGS_SHOWN:]):
        yield _line(f"--report and --json list {counted(hidden, 'more point')} to check.")


def _effects(shown: list[Coefficient], total: int) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold underline")
    count = f" ({len(shown)} of {total:,})" if len(shown) < total else ""
    table.add_column(f"What matters most{count}", overflow="fold")
    table.add_column("Effect", justify="right", no_wrap=True)
    table.add_column("95% interval", justify="right", no_wrap=True)
    table.add_column("", no_wrap=True)
    for c in shown:
        versus = "" if c.versus is None else f" (vs {printable(c.versus, 16)})"
        table.add_row(
            Text.assemble(printable(c.term, 40), (versus, "dim")),
            number(c.estimate),
            f"{number(c.lower)} to {number(c.upper)}",
            Text("clear", "green") if c.is_clear else Text("unsure", "dim"),
        )
    return table


def as_text(found: Findings) -> str:
    """Return the screen without colour."""
    console = Console(width=88, color_system=None, force_jupyter=False)
    with console.capture() as capture:
        console.print(*screen(found), sep="\n")
    return "\n".join(line.rstrip() for line in capture.get().splitlines())
