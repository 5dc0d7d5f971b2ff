"""A text file of separated values, read as columns of text."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ...text import counted, quoted
from ..options import Reading
from .header import HEAD_ROWS, Header, Lines, find_header
from .layout import lay_out
from .table import Table

# What spreadsheets write in Western and Chinese locales.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "gb18030", "big5"]
_DELIMITERS = [",", ";", "\t", "|", " "]
_LONGEST_CELL = 1 << 24


def read_delimited(path: Path, wanted: Collection[str], reading: Reading) -> Table:
    import clevercsv

    data, guess = _as_utf8(path, reading.encoding)
    notes = [f"Read the file as {guess}; if that is wrong, give --encoding."] if guess else []
    with io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="") as text:
        lines = list(islice(text, 5 * HEAD_ROWS))
    if not (head := "".join([line[:2000] for line in lines if line.strip()][:60])):
        raise ValueError(f"{path} is empty. Give a table with a row of column names.")
    dialect = clevercsv.Detector().detect(head.replace("\0", "")[:20_000], _DELIMITERS)
    delimiter = getattr(dialect, "delimiter", "") or ","  # one column has none
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    reader = csv.reader(lines, delimiter=delimiter)
    rows, ends = zip(*((row, reader.line_num) for row in islice(reader, HEAD_ROWS)), strict=True)
    header, width = _fitted(find_header(rows, wanted, reading.header), rows)
    above = ends[header.end - 1] if header.end else 0
    body = pa.py_buffer(data).slice(len("".join(lines[:above]).encode()))
    cells = _split(path, body, delimiter, width, above, notes)
    if b'"' in data:
        _refuse_open_quote(path, data, cells, delimiter)
    return replace(lay_out(cells, header, notes), delimiter=delimiter, guessed_encoding=guess)


def _as_utf8(path: Path, encoding: str | None) -> tuple[bytes, str]:
    """Return the file's text, and the encoding if that was guessed and isn't UTF-8."""
    from charset_normalizer import from_bytes

    data, name = path.read_bytes(), encoding
    try:
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
        # A table is not prose, so no share of odd characters rules an encoding out.
        guess = name or from_bytes(data, threshold=1, cp_isolation=_ENCODINGS).best()
        name = name or getattr(guess, "encoding", "utf_8")
        text = data.decode(name).removeprefix("\ufeff")
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{path} can't be unzipped ({error}). Save it again.") from None
    except LookupError:
        raise ValueError(f"Unknown encoding {name!r}. Try utf-8, cp1252 or gb18030.") from None
    except UnicodeError as error:
        raise ValueError(
            f"{path} isn't {name} text ({error}). Give its --encoding, or if it is a workbook or "
            "Parquet, a name that ends in .xlsx or .parquet."
        ) from None
    return text.encode(), "" if encoding or name == "utf_8" else name.replace("_", "-")


def _fitted(header: Header, rows: Lines) -> tuple[Header, int]:
    """Return the header as it lies over the rows, and how many fields each row must have."""
    names, below = header.names, [row for row in rows[header.end :] if len(row) > 1]
    width = Counter(map(len, below)).most_common(1)[0][0] if below else len(names) or 1
    if not header.lines:
        return header, width
    if not any(any(row[len(names) :]) for row in below) and not any(names[width:]):
        return header._replace(names=names[:width]), width  # either may end in spare separators
    firsts = {row[0] for row in below if len(row) == len(names) + 1}
    if len(names) > 1 and len(firsts) == len(below):  # as R's write.table leaves them
        notes = [*header.notes, "The header is one name short, so rows start with their names."]
        lines = [["", *line] for line in header.lines]
        return header._replace(names=["rownames", *names], lines=lines, notes=notes), width
    return header, len(names)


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
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=_LONGEST_CELL, use_threads=False
            ),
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
    if remarks:
        notes.append(f"Skipped {counted(len(remarks), 'line')} with no columns: {quoted(remarks)}.")
    return cells


def _refuse_open_quote(path: Path, data: bytes, cells: pa.Table, delimiter: str) -> None:
    """Raise if a stray quote has made one cell of several rows, or of the rest of the file."""
    last = cells.num_columns - 1
    for place, column in enumerate(cells.columns):
        tall = column.filter(pc.match_substring(column, "\n")).to_pylist()
        strays = [cell for cell in tall if _holds_rows(cell, delimiter, place, last)]
        if 2 * len(strays) <= len(tall):  # the column has real text of several lines
            strays = []
        if place == last and tall and data[-1000:].endswith(tall[-1].encode()[-1000:]):
            strays.append(tall[-1])
        if strays:
            start = strays[0].splitlines()[0]
            line = data.count(b"\n", 0, data.find(f'"{start}'.encode())) + 1
            raise ValueError(
                f"{path}, line {line:,}, never closes the quote before {quoted([start[:30]])}, "
                'which joins the rows below to it. Close it, or if it is text, double it: "".'
            )


def _holds_rows(cell: str, delimiter: str, place: int, last: int) -> bool:
    """Whether a cell's lines are the rest of one row, any whole rows, and the start of another."""
    counts = [line.count(delimiter) for line in cell.split("\n") if line.strip()]
    expected = [last - place, *[last] * (len(counts) - 2), place]
    return counts == expected and sum(counts) > 1
