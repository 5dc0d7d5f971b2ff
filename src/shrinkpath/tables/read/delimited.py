"""A text file of separated values, read as columns of text."""

import codecs
import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Collection
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from ...text import counted, quoted
from .layout import HEAD_ROWS, find_header, name_columns, trim
from .table import Table

# What Excel writes in Western and Chinese locales.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "gb18030")


def read_delimited(path: Path, wanted: Collection[str], encoding: str | None) -> Table:
    data, guess = _as_utf8(path, wanted, encoding)
    notes = [f"Read the file as {guess}; if that is wrong, give --encoding."] if guess else []
    with io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="") as text:
        lines = list(islice(text, 10 * HEAD_ROWS))
    if not any(line.strip() for line in lines):
        raise ValueError(f"{path} is empty. Give a table with a row of column names.")
    delimiter = _delimiter([line for line in lines if line.strip()][:HEAD_ROWS])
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


def _delimiter(lines: list[str]) -> str:
    head = "".join(lines).replace("\0", "")[:20_000]
    if not re.search(r"[;\t|]", head):  # loading the detector takes longer than a small fit
        return ","
    import clevercsv

    dialect = clevercsv.Detector().detect(head, delimiters=[",", ";", "\t", "|"])
    return dialect.delimiter if dialect and dialect.delimiter else ","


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
