"""A text file of separated values, read as columns of text."""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from ...text import counted, quoted
from ..options import Reading
from .header import HEAD_ROWS, Header, Lines, find_header, require_names
from .layout import lay_out
from .quotes import refuse_stray_quote
from .table import Table

_LEGACY_ENCODINGS = ["cp1252", "gb18030", "big5"]  # of spreadsheets, Western and Chinese
_DELIMITERS = [",", ";", "\t", "|"]
_LONGEST_CELL = 1 << 24
_ROW_NAMES = "The header is one name short, so rows start with their names. If not, add the name."


def read_delimited(path: Path, wanted: Collection[str], reading: Reading) -> Table:
    import clevercsv

    data, guess = _as_utf8(path, reading.encoding)
    notes = [f"Read the file as {guess}; if that is wrong, give --encoding."] if guess else []
    with io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="") as text:
        lines = list(islice(text, 5 * HEAD_ROWS))
    if not (head := "".join([line[:2000] for line in lines if line.strip()][:60])):
        raise ValueError(f"{path} is empty. Give a table with a row of column names.")
    dialect = clevercsv.Detector().detect(head.replace("\0", "")[:20_000], _DELIMITERS)
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))
    # Text is full of spaces, so they separate columns only where that reveals the wanted names.
    delimiter = getattr(dialect, "delimiter", "") or ("," if reading.header != 0 else " ")
    rows, ends = _first_rows(lines, delimiter)
    header = find_header(rows, wanted, reading.header)
    for other in (*_DELIMITERS, " ") if len(rows[0]) < 2 and not header.found else ():
        split = _first_rows(lines, other)
        if (better := find_header(split[0], wanted, reading.header)).found > header.found:
            delimiter, (rows, ends), header = other, split, better
    if reading.header is None:
        require_names(header, rows)
    header, width = _fitted(header, rows)
    above = ends[header.end - 1] if header.end else 0
    body = pa.py_buffer(data).slice(len("".join(lines[:above]).encode()))
    cells = _split(path, body, delimiter, width, above, notes)
    if b'"' in data:
        refuse_stray_quote(path, data, cells, delimiter)
    return replace(lay_out(cells, header, notes), delimiter=delimiter, guessed_encoding=guess)


def _as_utf8(path: Path, encoding: str | None) -> tuple[bytes, str]:
    """Return the file's text, and the encoding if that was guessed and isn't UTF-8."""
    data, name = path.read_bytes(), encoding
    try:
        data = gzip.decompress(data) if path.suffix.lower() == ".gz" else data
        name = name or _encoding_of(data)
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
    return text.encode(), "" if encoding or name.startswith("utf-8") else name


def _encoding_of(data: bytes) -> str:
    """Return the form of Unicode that the bytes are in, or else the detector's guess."""
    with suppress(UnicodeError):
        data.decode(name := json.detect_encoding(data))
        return name
    from charset_normalizer import from_bytes

    # Only lines with other characters than ASCII's tell, and the detector needs some dozens.
    # They are not prose, so no share of odd characters rules an encoding out.
    lines = [line for line in data.splitlines() if not line.isascii()]
    telling = b"\n".join(islice(cycle(lines), max(len(lines), 50)))
    guess = from_bytes(telling, threshold=1, cp_isolation=_LEGACY_ENCODINGS).best()
    return getattr(guess, "encoding", name)


def _first_rows(lines: list[str], delimiter: str) -> tuple[Lines, list[int]]:
    """Return the first rows' fields, and the line on which each row ends."""
    reader = csv.reader(lines, delimiter=delimiter)
    found = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    return [row for row, _ in found], [end for _, end in found]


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
        notes = [*header.notes, _ROW_NAMES]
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
