"""A file as people save it reads as the same variables as the clean one."""

import datetime
import gzip

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from shrinkpath.tables.columns.infer_types import interpret
from shrinkpath.tables.columns.kinds import read_variables
from shrinkpath.tables.read.source import read_table

NAMES = ["Price", "Größe", "City", "Sold"]
PRICE = [1234.5, 980.25, 20500.0, 15.75, 3100.0, 47.5, 860.0, 12.25]
SIZE = [1200, 85, 4300, 7, 2650, 31, 940, 5]
CITY = ["Köln", "Zürich", "Köln", "NA", "Zürich", "Köln", "NA", "Köln"]
SOLD = [datetime.date(2021, 1, 5) + datetime.timedelta(41 * i) for i in range(8)]
COLUMNS = dict(zip(NAMES, [PRICE, SIZE, CITY, SOLD], strict=True))


def text(sep=",", number=str, date=str, names=NAMES):
    rows = [
        [number(p), number(s), c, date(d)] for p, s, c, d in zip(*COLUMNS.values(), strict=True)
    ]
    quote = lambda cell: f'"{cell}"' if sep in cell else cell  # noqa: E731
    return "".join(sep.join(map(quote, row)) + "\n" for row in [names, *rows])


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


def check(source, **options):
    table = read_table(source, ["Price"], **options)
    assert len(table.names) == 4
    warnings = []
    columns = [interpret(table, name, warnings.append) for name in NAMES]
    variables = read_variables(table, columns, warnings.append)
    assert warnings == []
    assert_allclose(variables["Price", ""], PRICE)
    assert_allclose(variables["Größe", ""], SIZE)
    city = variables["City", ""]
    assert [city.labels[code] for code in city.codes] == CITY
    days = [(day - datetime.date(1970, 1, 1)).days for day in SOLD]
    assert_allclose((variables["Sold", "year"] - 1970) * 365.25, days)
    return table


CLEAN = text()
HEADER, BODY = CLEAN.split("\n", 1)
FORMS = {
    "clean": CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": text("\t"),
    "bars": text("|"),
    "semicolons": text(";"),
    "decimal commas": text(";", german),
    "quoted decimal commas": text(",", lambda v: f"{v:.2f}".replace(".", ",")),
    "thousands": text(number="{:,}".format),
    "swiss thousands": text(";", lambda v: f"{v:,}".replace(",", "'")),
    "french thousands": text(";", lambda v: german(v).replace(".", "\u202f")),
    "dollars": text(number="${:,.2f}".format),
    "euros": text(";", lambda v: german(v) + " €"),
    "per cent": text(number=lambda v: f"{100 * v}%"),
    "units": text(number="{} kg".format),
    "title": "Price\n\nHomes, as sold in 2021\n" + CLEAN,
    "padded title": "Price,,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + text(";", german),
    "blank lines": CLEAN.replace("\n", "\n\n  \n", 3) + ",,,\n,,,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in header only": HEADER + ",\n" + BODY,
    "padding": CLEAN.replace("Köln", "Köln\0", 1),
    "spaces": CLEAN.replace(",", " , "),
    "header case": text(names=[" PRICE", "GRÖSSE ", "city", "sold"]),
    "units row": HEADER + "\nEUR,m2,,\n" + BODY,
    "one unit": HEADER + "\n$,-,,\n" + BODY,
    "totals": CLEAN + f"Total,{sum(SIZE)},,\n",
    "totals and averages": CLEAN + "Total,1,,\nAverage,2,,\n",
    "unlabelled totals": CLEAN + f"{sum(PRICE)},{sum(SIZE)},,\n",
    "footnote": CLEAN + "\nSource: the land registry\n",
    **{
        f"dates {form}": text(date=lambda day, form=form: day.strftime(form))
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y年%m月%d日")
    },
    "compact dates": text(date=lambda day: day.strftime("%Y%m%d")),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms(form, tmp_path):
    (tmp_path / "t.csv").write_bytes(FORMS[form].encode())
    check(tmp_path / "t.csv")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_western_encodings(encoding, tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(FORMS["euros"].encode(encoding)))
    table = check(tmp_path / "t.csv.gz")
    assert any("--encoding" in note for note in table.notes) == (encoding != "utf-8-sig")


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("gbk", ["房价", "面积", "城市"]), ("cp950", ["房價", "面積", "城市"])],
)
def test_chinese_encodings(encoding, names, tmp_path):
    (tmp_path / "t.csv").write_bytes((",".join(names) + "\n" + "1,2,北京\n" * 9).encode(encoding))
    assert read_table(tmp_path / "t.csv", names[:1]).names == names


def test_a_given_encoding_overrides_the_guess(tmp_path):
    (tmp_path / "t.csv").write_bytes(CLEAN.encode("mac_roman"))
    assert check(tmp_path / "t.csv", encoding="mac_roman").notes == []


def test_the_sheet_with_the_target_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this workbook"])
    sheet = book.create_sheet("Sales")
    for row in [["Homes"], [], NAMES, *zip(*COLUMNS.values(), strict=True), ["Total", 9218]]:
        sheet.append(row)
    book.save(tmp_path / "t.XLSX")
    assert "Sales" in check(tmp_path / "t.XLSX").notes[0]
    with pytest.raises(ValueError, match=r'no sheet "Sale".*"Sales"'):
        read_table(tmp_path / "t.XLSX", sheet="Sale")


@pytest.mark.parametrize(
    "frame",
    [
        COLUMNS,
        pa.table(COLUMNS),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).with_columns(pl.col("City").cast(pl.Categorical)),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).astype({"City": "category", "Größe": "Int64", "Sold": "M8[ns]"}),
        pd.DataFrame(COLUMNS | {"Price": ["$1,234.50", *PRICE[1:]]}),
    ],
)
def test_frames(frame):
    check(frame)


def test_parquet_leaves_out_a_stored_index(tmp_path):
    pd.DataFrame(COLUMNS, index=np.arange(8) ** 2).to_parquet(tmp_path / "t.parquet")
    check(tmp_path / "t.parquet")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", CLEAN + "1,2,Bonn, Beuel,2021-01-01\n", "line 10, has 5 fields"),
        ("t.csv", CLEAN + "1,2\n", "line 10, has 2 fields"),
        ("t.csv", HEADER + '\n1,2,"Bonn,2021-01-01\n' + BODY, "quotes"),
        ("t.csv", HEADER + '\n1,2,Bonn,"2021-01-01\n' + BODY, "never closes the quote"),
        ("t.csv", CLEAN + "1234.", "line 10, has 1 field"),
        ("t.csv.gz", CLEAN, "can't be unzipped"),
        ("t.xlsx", CLEAN, "isn't a readable workbook"),
        ("t.parquet", CLEAN, "isn't readable Parquet"),
    ],
)
def test_unreadable_files(name, content, message, tmp_path):
    (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / name, ["Price"])


def test_a_level_spelt_like_the_target_is_not_taken_for_the_header(tmp_path):
    (tmp_path / "t.csv").write_text("size,paved\n1,N\n2,Y\n3,N\n")
    with pytest.raises(ValueError, match=r'no column "y".*"size", "paved"'):
        read_table(tmp_path / "t.csv", ["y"]).find("y")


def test_a_last_row_graded_average_is_data(tmp_path):
    (tmp_path / "t.csv").write_text("grade,x\ngood,1\npoor,5\ngood,2\nAverage,3\n")
    assert len(read_table(tmp_path / "t.csv")) == 4
