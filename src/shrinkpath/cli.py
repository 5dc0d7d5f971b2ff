"""The ``shrinkpath`` command: it parses, calls and prints."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from .errors import ConvergenceError
from .files import refuse_overwrite, write_atomically
from .progress import announce_compiling
from .text import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _option(metavar: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


_OUTPUT, _COLUMNS, _MODEL, _READING = "Output", "Columns", "Model", "Reading the file"
TableFile = Annotated[
    str, typer.Argument(metavar="TABLE", help="A CSV, TSV, Excel or Parquet file.")
]
Encoding = Annotated[str | None, _option("E", "The text's encoding, such as cp1252.", _READING)]
Sheet = Annotated[str | None, _option("NAME", "The sheet of a workbook.", _READING)]
Decimal = Annotated[str | None, _option(".|,", "The decimal mark, where in doubt.", _READING)]
Dates = Annotated[str | None, _option("dmy|mdy", "Day or month first, where in doubt.", _READING)]
Header = Annotated[
    int | None, _option("N", "The rows of column names. With 0, they are 1, 2, 3, …", _READING)
]
Missing = Annotated[
    list[str] | None, _option("VALUE", "A cell that means no value. Repeat for more.", _READING)
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"shrinkpath {version('shrinkpath')}")
        raise typer.Exit


@app.callback()
def shrinkpath(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Predict a column of a table: how well, from which columns, and for new rows."""


@app.command()
def fit(
    table: Annotated[
        str,
        typer.Argument(
            metavar="TABLE",
            help="A CSV, TSV, Excel or Parquet file; or, to stream many, a pattern in quotes.",
        ),
    ],
    target: Annotated[str, _option("NAME", "The column to predict.")],
    model: Annotated[Path | None, _option("FILE", "Save the model, as JSON.", _OUTPUT)] = None,
    report: Annotated[Path | None, _option("FILE", "Write a report, as HTML.", _OUTPUT)] = None,
    json: Annotated[
        bool, typer.Option("--json", help="Print the results as JSON.", rich_help_panel=_OUTPUT)
    ] = False,
    ignore: Annotated[
        list[str] | None, _option("COL", "Leave a column out. Repeat for more.", _COLUMNS)
    ] = None,
    keep: Annotated[
        list[str] | None, _option("COL", "Use a column as it stands, even if like an ID.", _COLUMNS)
    ] = None,
    categorical: Annotated[
        list[str] | None, _option("COL", "Read a column's numbers as labels.", _COLUMNS)
    ] = None,
    group: Annotated[
        str | None, _option("COL", "Hold out whole groups, such as patients.", _COLUMNS)
    ] = None,
    time: Annotated[str | None, _option("COL", "Test only on later rows.", _COLUMNS)] = None,
    weights: Annotated[str | None, _option("COL", "How much each row counts.", _COLUMNS)] = None,
    independent: Annotated[
        bool,
        typer.Option(
            "--independent", help="Equal rows are cases, not copies.", rich_help_panel=_COLUMNS
        ),
    ] = False,
    loss: Annotated[
        str | None,
        _option(
            "L",
            "squared, absolute, huber, quantile:0.9, poisson, logistic, hinge or softmax. "
            "By default it follows the target.",
            _MODEL,
        ),
    ] = None,
    l1_ratio: Annotated[
        float | None, _option("R", "From 0 (ridge) to 1 (lasso). By default it is tuned.", _MODEL)
    ] = None,
    degree: Annotated[int, _option("D", "Fit polynomials in the numbers.", _MODEL)] = 1,
    seed: Annotated[int, _option("N", "Seeds the folds and the intervals.", _MODEL)] = 0,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
    header: Header = None,
    missing: Missing = None,
    scheduler: Annotated[
        str | None, _option("ADDRESS", "Stream the files on this Dask cluster.", _READING)
    ] = None,
) -> None:
    """Fit a model, and say how well it predicts and which columns matter."""
    from .report import terminal, wording
    from .tables.fit.training import fit_source
    from .tables.model.export import as_json
    from .tables.model.model import findings
    from .tables.options import Options
    from .tables.read.parts import find_files

    with _plain_errors():
        _check_outputs([model, report], find_files(table))
        fitted = fit_source(table, Options.of(locals()), scheduler)
        if model:
            fitted.save(model)
        if report:
            fitted.report(report)
        found = findings(fitted)
        if json:
            _print_bytes(as_json(fitted))
            _tell(*wording.left_out(found), *fitted.notes, *fitted.warnings)
        else:
            Console(width=min(Console().width, 100)).print(*terminal.screen(found), sep="\n")
        if written := [str(path) for path in (model, report) if path]:
            _tell(f"Wrote {' and '.join(written)}.")
        elif not json:
            _tell("Add --report FILE.html for figures, or --model FILE.json to predict new rows.")


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from fit --model.")],
    table: TableFile,
    level: Annotated[float, typer.Option(help="The share of rows that intervals cover.")] = 0.9,
    out: Annotated[Path | None, _option("FILE", "Write here, not to standard output.")] = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    dates: Dates = None,
    header: Header = None,
    missing: Missing = None,
) -> None:
    """Predict each row of a table, as CSV."""
    from .tables.model.export import as_csv
    from .tables.model.file import load
    from .tables.options import Reading

    given = locals()
    reading = {name: given[name] for name in Reading.__struct_fields__}
    with _plain_errors():
        _check_outputs([out], [model, table])
        fitted = load(model)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as told:
            predictions = fitted.predict(table, level, **reading)
        _tell(*(warning.message for warning in told))
        content = as_csv(fitted, predictions)
        if out:
            write_atomically(out, content)
            _tell(f"Wrote {out}.")
        else:
            _print_bytes(content)


@app.command()
def study(
    report: Annotated[Path | None, _option("FILE", "Write the figures, as HTML.")] = None,
    points: Annotated[int, typer.Option(help="Training points, and as many to validate.")] = 30,
    noise: Annotated[float, typer.Option(help="The noise's standard deviation.")] = 0.1,
    seed: Annotated[int, typer.Option(help="Seeds the points.")] = 0,
) -> None:
    """See overfitting: fit polynomials of degree 1 to 20 to a noisy cosine."""
    from .study.experiment import Study
    from .study.screen import screen

    with _plain_errors():
        _check_outputs([report], [])
        found = Study(points, noise, seed)
        Console(highlight=False).print(*screen(found), sep="\n")
        if report:
            from .study.page import study_page

            write_atomically(report, study_page(found).encode())
        _tell(f"Wrote {report}." if report else "Add --report FILE.html for the figures.")


def _print_bytes(content: bytes) -> None:
    sys.stdout.buffer.write(content)  # UTF-8, whatever the locale
    sys.stdout.buffer.flush()


def _tell(*messages: object) -> None:
    for message in messages:
        print(printable(message), file=sys.stderr)


def _check_outputs(outputs: list[Path | None], inputs: list[Any]) -> None:
    """Refuse, before any work is done, outputs that would destroy something or fail."""
    paths = [path for path in outputs if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError(
            f"Two outputs would both be written to {paths[0]}. Give each its own name."
        )
    for path in paths:
        refuse_overwrite(path, inputs)
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Give the name of a file to write.")
        if not path.parent.is_dir():
            raise ValueError(
                f"Can't write {path}: there is no folder {path.parent}. Make it first."
            )


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Turn bad input into one message and exit status 2."""
    try:
        yield
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return
    except OSError as error:
        message = (
            f"{error.filename}: {error.strerror}. Check the path." if error.filename else error
        )
    except MemoryError:
        message = "The machine ran out of memory. Use fewer rows or columns."
    except (ValueError, ConvergenceError) as error:
        message = str(error)
    else:
        return
    _tell(f"Error: {message}")
    raise typer.Exit(2)


def main() -> None:
    """Run the command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal with no Chinese, say
    announce_compiling()
    app()
