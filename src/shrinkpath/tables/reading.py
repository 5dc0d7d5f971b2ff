"""Files and data frames, read into a `Table` without yet deciding what any cell means."""

import codecs
import csv
import gzip
import io
import os
import re
import zlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from .cells import Cells, counted, quoted
from .layout import HEAD_ROWS, find_header, name_columns, trim
from .table import Table

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq", ".parq")
# What Excel writes in Western and Chinese locales.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "gb18030")


def read_table(
    source: Any,
    wanted: Collection[str] = (),
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: Any = None,
    dates: Any = None,
) -> Table:
    """Read a file, or a pandas, Polars or Arrow table. ``wanted`` names help find the header."""
    if decimal not in (None, ".", ","):
        raise ValueError(f'decimal must be "." or ",", got {decimal!r}.')
    if dates not in (None, "dmy", "mdy"):
        raise ValueError(f'dates must be "dmy" (day first) or "mdy" (month first), got {dates!r}.')
    if not isinstance(source, str | os.PathLike):
        table = Table(_from_frame(source))
    elif (path := Path(source).expanduser()).suffix.lower() in _WORKBOOKS:
        table = _read_workbook(path, wanted, sheet)
    elif path.suffix.lower() in PARQUET:
        table = Table(_from_frame(_read_parquet(path)))
    else:
        table = _read_text(path, wanted, encoding)
    return replace(table, decimal=decimal, dates=dates)


def _read_text(path: Path, wanted: Collection[str], encoding: str | None) -> Table:
    import clevercsv

    data, guess = _as_utf8(path, wanted, encoding)
    notes = [f"Read the file as {guess}; if that is wrong, give --encoding."] if guess else []
    with io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="") as text:
        lines = list(islice(text, 10 * HEAD_ROWS))
    if not any(line.strip() for line in lines):
        raise ValueError(f"{path} is empty. Give a table with a row of column names.")
    head = "".join([line for line in lines if line.strip()][:HEAD_ROWS]).replace("\0", "")
    dialect = clevercsv.Detector().detect(head[:20_000], delimiters=[",", ";", "\t", "|"])
    delimiter = dialect.delimiter if dialect and dialect.delimiter else ","

    reader = csv.reader(lines, delimiter=delimiter)
    try:
        rows, ends = zip(
            *((row, reader.line_num) for row in islice(reader, HEAD_ROWS)), strict=True
        )
    except csv.Error as error:
        raise ValueError(f"{path}, line {reader.line_num}: {error}. Close its quotes.") from None
    top, _ = find_header(rows, wanted)
    if any(cell.strip() for row in rows[:top] for cell in row):
        notes.append(f"Skipped {counted(top, 'line')} above the column names.")
    header = rows[top]
    widths = Counter(len(row) for row in rows[top + 1 :] if len(row) > 1)
    width = widths.most_common(1)[0][0] if widths else len(header)
    # Either side may end in spare separators, but every value needs a name and every name a value.
    if any(header[width:]) or any("".join(row[len(header) :]) for row in rows[top + 1 :]):
        width = len(header)
    body = pa.py_buffer(data).slice(len("".join(lines[: ends[top]]).encode()))
    cells = name_columns(_split(path, body, delimiter, width, ends[top], notes), header[:width])
    return Table(trim(cells, notes), notes, delimiter, guess)


def _as_utf8(path: Path, wanted: Collection[str], encoding: str | None) -> tuple[bytes, str]:
    """Return the file's text, and the encoding if that was guessed and isn't UTF-8."""
    import chardet

    data = path.read_bytes()
    if path.suffix.lower() == ".gz":
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} can't be unzipped ({error}). Save it again.") from None
    # Western accents pass for Big5, so that is a candidate only where it spells a wanted name.
    big5 = any(not w.isascii() and w.encode("cp950", "xmlcharrefreplace") in data for w in wanted)
    candidates = (*_ENCODINGS, "big5") if big5 else _ENCODINGS
    guess = partial(chardet.detect, max_bytes=len(data) + 1, include_encodings=candidates)
    name = encoding or guess(data)["encoding"] or "utf-8"
    try:
        plain = codecs.lookup(name).name in ("ascii", "utf-8", "utf-8-sig")
        text = data.decode(name)
    except LookupError:
        raise ValueError(f"Unknown encoding {name!r}. Try utf-8, cp1252 or gb18030.") from None
    except UnicodeError as error:
        raise ValueError(
            f"{path} isn't {name} text ({error}). Give its --encoding, or if it is a workbook or "
            "Parquet, a name that ends in .xlsx or .parquet."
        ) from None
    data = (data if plain else text.encode()).removeprefix(codecs.BOM_UTF8)
    return data, "" if plain or encoding else name


def _split(
    path: Path, body: pa.Buffer, delimiter: str, width: int, above: int, notes: list[str]
) -> pa.Table:
    """Split the lines below the header into columns of text."""
    names = [str(i) for i in range(width)]
    if body.size == 0:
        return pa.table({name: pa.array([], pa.string()) for name in names})
    remarks, ragged = [], []

    def judge(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f' \t"{delimiter}'):
            return "skip"
        if row.actual_columns == 1 and width > 2 and not re.search(r"^[-\d]|\n", row.text):
            remarks.append(row.text)
            return "skip"
        ragged.append(row)
        return "error"

    try:
        cells = pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=width > 1,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise ValueError(f"{path} can't be split ({error}). Check its quotes.") from None
        raise ValueError(
            f"{path}, near line {above + ragged[0].number}, has "
            f"{counted(ragged[0].actual_columns, 'field')} where the table has {width}: "
            f"{quoted([ragged[0].text])}. Complete the row, or put quotes round any value that "
            f"holds {delimiter!r}."
        ) from None
    last = cells.column(-1)[-1].as_py() if cells.num_rows else ""
    if "\n" in last and not body.slice(max(body.size - 100, 0)).to_pybytes().rstrip().endswith(
        b'"'
    ):
        raise ValueError(f"{path} never closes the quote before {quoted([last[:30]])}. Close it.")
    if remarks:
        notes.append(f"Skipped {counted(len(remarks), 'line')} with no columns: {quoted(remarks)}.")
    return cells


def _read_workbook(path: Path, wanted: Collection[str], sheet: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(
                f"{path} has no sheet {quoted([sheet])}. Choose {quoted(book.sheet_names, 20)}."
            )
        names = [sheet] if sheet else book.sheet_names
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except CalamineError as error:
        raise ValueError(f"{path} isn't a readable workbook ({error}). Save it again.") from None
    headers = {
        name: find_header([list(map(_spelt, row)) for row in head], wanted)
        for name, content in sheets.items()
        if (head := content.to_python(nrows=HEAD_ROWS))
    }
    if not headers:
        raise ValueError(f"{path} is empty. Give a table with a row of column names.")
    name = max(headers, key=lambda name: headers[name][1])
    notes = [f"Read the sheet {quoted([name])}; --sheet picks another."] * (len(headers) > 1)
    if top := headers[name][0]:
        notes.append(f"Skipped {counted(top)} above the column names.")
    columns = list(zip(*sheets[name].to_python()[top:], strict=True))
    arrays = [_from_objects(column[1:]) for column in columns]
    cells = pa.table(arrays, names=[""] * len(arrays))
    return Table(trim(name_columns(cells, [_spelt(c[0]) for c in columns]), notes), notes)


def _spelt(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _from_objects(values: Collection[Any]) -> Cells:
    """Return Python values of any mix of types as numbers if they all are, else as text."""
    values = [None if isinstance(value, str) and not value else value for value in values]
    if all(value is None or type(value) in (int, float) for value in values):
        return pa.array([None if value is None else float(value) for value in values], pa.float64())
    return pa.array([None if value is None else _spelt(value) for value in values], pa.string())


def _read_parquet(path: Path) -> pa.Table:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file:
        try:
            cells = ParquetFile(file).read()
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} isn't readable Parquet ({error}). Save it again.") from None
    return cells


def _from_frame(frame: Any) -> pa.Table:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):  # pandas, whose names may repeat
        named = [(name, _from_series(series)) for name, series in frame.items()]
    elif isinstance(frame, Mapping):
        named = [(name, _from_series(values)) for name, values in frame.items()]
    elif hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "schema"):
        cells = pa.table(frame)
        named = list(zip(cells.column_names, cells.columns, strict=True))
    else:
        raise TypeError(
            f"The table must be a file's path or a pandas, Polars or Arrow table, got "
            f"{type(frame).__name__}. Columns are matched by name; for arrays, use fit_path."
        )
    named = [(name, cells) for name, cells in named if not str(name).startswith("__index_level_")]
    arrays = [_simplified(cells) for _, cells in named]
    return name_columns(pa.table(arrays, names=[""] * len(arrays)), [str(n) for n, _ in named])


def _from_series(values: Any) -> Cells:
    if str(getattr(values, "dtype", "")).startswith(("period", "interval")):
        return pa.array(values.astype("string"))
    if hasattr(values, "iloc") and values.dtype == "category":
        whole = values.cat.categories.dtype.kind in "iu"
        return pa.array(values if whole else values.astype("string"))
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types
        if hasattr(values, "notna"):
            values = values.astype(object).where(values.notna(), None)
        return _from_objects(values)


def _simplified(cells: Cells) -> Cells:
    """Return cells in one of the few types that the column readers know."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        values = kind.value_type
        if pa.types.is_string_view(values):  # Arrow can't yet look these up
            cells = cells.cast(pa.dictionary(kind.index_type, pa.string()))
        cells = _simplified(cells.cast(cells.type.value_type))
        # Numbers stay marked as categories; text is judged as any other text is.
        return cells.dictionary_encode() if pa.types.is_integer(values) else cells
    if pa.types.is_duration(kind):
        return pa.array(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if pa.types.is_float16(kind):
        return cells.cast(pa.float64())
    texts = (pa.large_string(), pa.string_view(), pa.null())
    return cells.cast(pa.string()) if kind in texts or pa.types.is_time(kind) else cells
