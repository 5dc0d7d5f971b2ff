"""A file as people save it reads as the same variables as the clean one."""

import datetime
import gzip
import uuid

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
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
    "header repeated": CLEAN.replace("\n15.75", f"\n{HEADER}\n15.75"),
    "second header": HEADER + "\nResponse,Response,Response,\n" + BODY,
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


@pytest.mark.parametrize("name", [None, "plot"])
def test_an_index_is_a_column_only_if_it_is_asked_for(name, tmp_path):
    frame = pd.DataFrame(COLUMNS, index=pd.Index(np.arange(8) ** 2, name=name))
    frame.to_parquet(tmp_path / "t.parquet")
    for source in (frame, tmp_path / "t.parquet"):
        check(source)
        assert read_table(source, ["plot"]).names == NAMES + ["plot"] * bool(name)


def test_series_are_joined_by_their_index():
    series = {name: pd.Series(values) for name, values in COLUMNS.items()}
    check(series | {"City": series["City"][::-1]})
    with pytest.raises(ValueError, match='"City" has another index'):
        read_table(series | {"City": series["City"].set_axis(range(1, 9))})


def test_types_with_no_number_or_label_are_named(tmp_path):
    tensor = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((8, 2)))
    arrow = pa.table({"x": PRICE, "a": pa.array([b"ab"] * 8, pa.binary(2)), "b": tensor})
    polars = pl.DataFrame({"x": PRICE, "a": pl.Series(SIZE, dtype=pl.Int128), "b": [[1]] * 8})
    pq.write_table(arrow, tmp_path / "arrow.parquet")
    for source in (arrow, polars, *tmp_path.iterdir()):
        table = read_table(source)
        assert all("no number or label" in interpret(table, n, print).reason for n in "ab")
    ids = [uuid.UUID(int=k) for k in range(8)]
    table = read_table(pa.table({"x": pa.array([k.bytes for k in ids], pa.uuid())}))
    assert table["x"].to_pylist() == list(map(str, ids))


def test_merged_cells_are_filled_and_hidden_sheets_passed_over(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Price"])
    book.active.sheet_state = "hidden"
    sheet = book.create_sheet("Sales")
    rows = [[], ["Region", "Price"], ["North", 1], [None, 2], [None, 3], ["South", 4], [None, 5]]
    for row in rows:
        sheet.append([None, *row])
    sheet.merge_cells("B3:B5")
    book.active = 1
    book.save(tmp_path / "t.xlsx")
    regions = read_table(tmp_path / "t.xlsx", ["Price"])["Region"].to_pylist()
    assert regions == ["North", "North", "North", "South", None]


CARS = "".join(f"2022,A{i},{i / 2},{9 + i},{150 + i}\n" for i in range(8))


@pytest.mark.parametrize("wanted", ["CO2", "CO2 (g/km)", "Model Year", "Hwy"])
@pytest.mark.parametrize("header", [None, 2])
def test_two_lines_of_names_are_joined(wanted, header, tmp_path):
    (tmp_path / "t.csv").write_text("Cars\nModel,Model,Fuel,,CO2\nYear,,City,Hwy,(g/km)\n" + CARS)
    table = read_table(tmp_path / "t.csv", [wanted], header=header)
    assert table.names == ["Model Year", "Model", "Fuel City", "Fuel Hwy", "CO2 (g/km)"]
    assert len(table) == len(table[wanted]) == 8


def test_a_second_header_is_told_from_labels(tmp_path):
    rows = "".join(f"{'MF'[i % 2]},{'YN'[i % 3 > 0]}\n" for i in range(20))
    for first, header, size in (("Response,Response", None, 20), ("X,Y", None, 21), ("a,b", 1, 21)):
        (tmp_path / "t.csv").write_text(f"Gender,Fan\n{first}\n{rows}")
        assert len(read_table(tmp_path / "t.csv", ["Fan"], header=header)) == size


def test_a_file_with_no_header_needs_an_option(tmp_path):
    (tmp_path / "t.csv").write_text(CARS)
    with pytest.raises(ValueError, match="--header 0"):
        read_table(tmp_path / "t.csv", ["5"]).find("5")
    table = read_table(tmp_path / "t.csv", ["5"], header=0)
    assert (table.names, len(table)) == (list("12345"), 8)


@pytest.mark.parametrize("sep", [" ", "\t", ","])
def test_rows_may_start_with_names_that_the_header_lacks(sep, tmp_path):
    pd.DataFrame(COLUMNS).to_csv(tmp_path / "t.txt", sep=sep, index_label=False, quoting=2)
    table = read_table(tmp_path / "t.txt", ["Price"])
    assert table.names == ["rownames", *NAMES]
    assert table["City"].to_pylist() == CITY


@pytest.mark.parametrize("second", ['"b', 'b"', "b"])
@pytest.mark.parametrize("place", range(3))
def test_a_stray_quote_is_named_by_its_line(second, place, tmp_path):
    rows = [["a", "b", "c"] for _ in range(1000)]
    rows[100][place], rows[900][place] = '"a', second
    (tmp_path / "t.csv").write_text("x,y,z\n" + "".join(",".join(row) + "\n" for row in rows))
    with pytest.raises(ValueError, match=r"line 102.*quote"):
        read_table(tmp_path / "t.csv")


def test_cells_may_be_long_and_of_several_lines(tmp_path):
    cells = ["x" * 200_000, "1 High St,\nLeeds, UK\nLS1", "a\nb, c\nd", "end\n"]
    pd.DataFrame({"y": range(4), "text": cells}).to_csv(tmp_path / "t.csv", index=False)
    assert read_table(tmp_path / "t.csv")["text"].to_pylist() == cells


def test_chinese_levels_under_english_names(tmp_path):
    (tmp_path / "t.csv").write_bytes(("age,sex\n" + "31,男\n45,女\n" * 30).encode("gbk"))
    assert read_table(tmp_path / "t.csv")["sex"].to_pylist()[:2] == ["男", "女"]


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


def saved(tmp_path, content, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(content.encode(encoding))
    return tmp_path / "t.csv"


@pytest.mark.parametrize("every", [1, 997])
@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        *(("utf-8", word) for word in ("é", "élevé", "ação", "男")),
        *(("cp1252", word) for word in ("Köln", "Müller", "it’s", "£5")),
        *((encoding, "Köln") for encoding in ("utf-16-le", "utf-16-be")),
        ("gbk", "北京"),
    ],
)
def test_a_few_foreign_words_show_the_encoding(encoding, word, every, tmp_path):
    cells = [word if i % every == every - 1 else "x" for i in range(3000)]
    content = "age,city\n" + "".join(f"{i % 90},{cell}\n" for i, cell in enumerate(cells))
    assert read_table(saved(tmp_path, content, encoding))["city"].to_pylist() == cells


@pytest.mark.parametrize(
    ("header", "row"),
    [("Sale price", "12 kg"), ("when", "2020-01-01 10:00"), ("when,y", "Fri Jan 1 10:00 2021,5")],
)
def test_spaces_in_text_separate_nothing(header, row, tmp_path):
    table = read_table(saved(tmp_path, header + f"\n{row}" * 30), header.split(","))
    assert (table.names, len(table)) == (header.split(","), 30)


ANSWERS = "".join(f"{'MF'[i % 2]},{i / 4},{i % 7},{['Yes', 'No'][i % 3 > 0]}\n" for i in range(40))


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("g,a,b,y\n\n,kg,1000 t,\n", "g,a,b,y"),
        ("# Sales, by region, all years, final, v2, draft\ng,a,b,y\n", "g,a,b,y"),
        ("g,Sales,Sales,y\n,2020,2021,\n", "g,Sales 2020,Sales 2021,y"),
        ("g,Sales,,y\n,2020,2021,\n", "g,Sales 2020,Sales 2021,y"),
        ("g,Sales,,y\ng,2020,2021,y\n", "g,Sales 2020,Sales 2021,y"),
        (",2020,2021,\ng,Sales,Sales,y\n", "g,2020 Sales,2021 Sales,2021 y"),
    ],
)
def test_forms_of_header(top, names, tmp_path):
    table = read_table(saved(tmp_path, top + ANSWERS), ["y"])
    assert (table.names, len(table)) == (names.split(","), 40)


@pytest.mark.parametrize("first", ["other,<0.5,<1,Yes", "X,,,No", "M,,,", "other,1,2,Maybe"])
def test_an_unusual_first_row_is_data(first, tmp_path):
    assert len(read_table(saved(tmp_path, f"g,a,b,y\n{first}\n{ANSWERS}"), ["y"])) == 41


@pytest.mark.parametrize("again", ["G,A,B,Y", '\ufeff"g","a","b","y"', "g, a, b, y"])
def test_a_repeated_header_may_be_spelt_otherwise(again, tmp_path):
    assert len(read_table(saved(tmp_path, f"g,a,b,y\n{ANSWERS}{again}\n{ANSWERS}"), ["y"])) == 80


def test_a_columns_number_is_not_looked_for_in_a_row_of_data(tmp_path):
    path = saved(tmp_path, "M,2.5,4,Yes\n" + ANSWERS)
    with pytest.raises(ValueError, match=r"looks like data.*--header 0"):
        read_table(path, ["4"])
    assert len(read_table(path, ["4"], header=1)) == 40
    assert len(read_table(saved(tmp_path, ",,4,\n" + ANSWERS), header=0)) == 41
    pd.DataFrame(np.arange(60).reshape(20, 3) % 5).to_csv(path, index=False)
    assert read_table(path, ["2"]).names == ["0", "1", "2"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("second", [101, 900])
@pytest.mark.parametrize("quotes", [('"a, b', 'b"'), ('"a', 'b, c"'), ('"a, b', '"b c"')])
def test_a_stray_quote_is_found_beside_commas(quotes, second, end, tmp_path):
    labels = ['"a"', *"abc" * 333]
    labels[100], labels[second] = quotes
    lines = ["g,y", *(f"{label},{i / 8}" for i, label in enumerate(labels))]
    with pytest.raises(ValueError, match=r"line 102,.*quote"):
        read_table(saved(tmp_path, end.join(lines)))


@pytest.mark.parametrize("place", range(3))
def test_one_address_of_two_lines_is_no_stray_quote(place, tmp_path):
    frame = pd.DataFrame({"x": PRICE, "y": SIZE})
    frame.insert(place, "to", ["Flat 1, High St, Leeds\nLS1, England, UK", *CITY[1:]])
    assert len(read_table(saved(tmp_path, frame.to_csv(index=False)))) == 8


def test_cells_merged_across_are_filled_but_not_titles_or_remarks(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Trips"], ["From", "To", "y"], ["a", None, 1], ["b", "c", 2], ["A note"]]:
        book.active.append(row)
    for cells in ("A1:C1", "A3:B3", "A5:C5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", ["y"])
    assert (table["To"].to_pylist(), table["y"].to_pylist()) == (["a", "c", None], [1, 2, None])


def test_parts_may_store_a_column_in_different_types(tmp_path):
    frame = pd.DataFrame(COLUMNS)
    frame[:3].astype({"City": "category", "Größe": str}).to_parquet(tmp_path / "0.parquet")
    frame[3:].to_parquet(tmp_path / "1.parquet")
    check(tmp_path)
    frame[:3].assign(Sold=None).to_parquet(tmp_path / "0.parquet")
    assert read_table(tmp_path)["Sold"].to_pylist() == [None] * 3 + SOLD[3:]


def test_only_a_sheet_is_said_to_lack_a_header():
    assert "--header" not in str(read_table(COLUMNS).lacks(["y"]))
