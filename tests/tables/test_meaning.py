import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from shrinkpath.tables.cells.dates import CYCLES, place_in_cycle, read_dates
from shrinkpath.tables.cells.numbers import read_numbers
from shrinkpath.tables.cells.times import SECONDS
from shrinkpath.tables.columns.identifiers import screen
from shrinkpath.tables.columns.infer_types import interpret
from shrinkpath.tables.columns.kinds import Category, Date, Duration, Number, TimeOfDay, Unusable
from shrinkpath.tables.read.source import read_table

seeded = settings(derandomize=True, max_examples=40, deadline=None)
MEASURED = [f"{value:.2f}" for value in np.random.default_rng(0).normal(50, 10, 200)]


def judge(cells, name="x", **options):
    """Return a column's meaning, its values, and what the user is told."""
    table, told = read_table({name: cells}, **options), []
    column = interpret(table, name, told.append)
    column = column if isinstance(column, Unusable) else screen(table, column)
    values = None if isinstance(column, Unusable) else column.read(table, told.append)
    return column, values and next(iter(values.values())), " ".join(told)


@pytest.mark.parametrize(
    ("cell", "unit", "value"),
    [
        ("(1,234.50)", "", -1234.5),
        ("$(12)", "$", -12),
        ("-$12", "$", -12),
        ("12.5-", "", -12.5),
        ("−1.5E−3", "", -0.0015),
        ("１２．５", "", 12.5),
        ("12,34,567", "", 1234567),
        ("USD 5", "usd", 5),
        ("￥1,200", "¥", 1200),
        ("12.5 %", "%", 0.125),
        ("80 m²", "m2", 80),
        *((cell, "kg", np.nan) for cell in ("5 lb", "1,23", "1.2.3", "--5", "(5", "3-4", "inf")),
    ],
)
def test_spellings_of_numbers(cell, unit, value):
    parsed = read_numbers(pa.array([cell, "n/a"]), ".", unit)
    assert_allclose(parsed.values, [value, np.nan])
    assert parsed.unreadable.size == np.isnan(value)


@seeded
@given(st.lists(st.text("0123456789.,-+e() %$−'", max_size=7), min_size=1), st.sampled_from(".,"))
def test_no_cell_crashes_the_number_reader_or_depends_on_its_neighbours(cells, mark):
    together = read_numbers(pa.array([*cells, "word"]), mark).values[:-1]
    assert_array_equal(together, [read_numbers(pa.array([c]), mark).values[0] for c in cells])


@seeded
@given(
    st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2100, 1, 1)),
    st.sampled_from(["%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S"]),
)
def test_dates_agree_with_the_standard_library(moment, form):
    moment = moment.replace(microsecond=0)
    days = read_dates(pa.array([moment.strftime(form)]), "mdy").values
    assert_allclose(days * 86400, (moment - datetime.datetime(1970, 1, 1)).total_seconds(), 0, 1e-4)
    named = [CYCLES[cycle][place_in_cycle(days, cycle)[0]] for cycle in CYCLES]
    assert named == moment.strftime("%B %A %H:00").split()


def test_a_time_with_a_zone_is_local_unless_another_zone_is_asked_for():
    cells = pa.array(["1970-01-02T06:00:00+06:00", "1970-01-02 06:00"])
    assert_array_equal(read_dates(cells).values, [1.25, 1.25])
    assert_array_equal(read_dates(cells, zone="UTC").values, [1, 1.25])
    assert_array_equal(read_dates(cells, zone="Asia/Tokyo").values, [1.375, 1.25])


@pytest.mark.parametrize(
    "cell",
    [
        "2021.9.3",
        "3Sep2021",
        "Friday, September 3rd, 2021",
        "Sept. 3, 2021",
        "03.09.21",
        "20210903",
    ],
)
def test_spellings_of_a_date(cell):
    assert read_dates(pa.array([cell])).values == 18873


@pytest.mark.parametrize("cell", ["3-12", "2020.1", "May", "31/04/2021", "1/13/2021", "12:30"])
def test_what_is_no_date(cell):
    assert read_dates(pa.array([cell])).unreadable.size == 1


@pytest.mark.parametrize(
    "cells",
    [
        ["2h 30m", "45m", "26h"],
        ["2 hours 30 minutes", "45 min", "1 day, 2 hrs"],
        ["PT2H30M", "PT45M", "P1DT2H"],
        ["2:30", "0:45", "26:00"],
        ["0 days 02:30:00", "0:45:00", "1 day, 2:00:00"],
        [datetime.timedelta(hours=hours) for hours in (2.5, 0.75, 26)],
    ],
)
def test_lengths_of_time(cells):
    column, values, _ = judge(cells)
    assert column == Duration("x", "hour")
    assert_allclose(values, [2.5, 0.75, 26])


@pytest.mark.parametrize(
    "cells",
    [
        ["22:30", "00:45", "8:00"],
        ["22.30.00", "00.45.00", "08.00.00"],
        ["10:30 PM", "12:45 a.m.", "8am"],
        ["22:30", "00:45 22 Mar", "08:00 +1"],
        [datetime.time(22, 30), datetime.time(0, 45), datetime.time(8)],
    ],
)
def test_times_of_day(cells):
    column, values, _ = judge(cells)
    assert isinstance(column, TimeOfDay)
    assert_allclose(values, [22.5, 0.75, 8])


@pytest.mark.parametrize("zero", [" $-   ", "$ -", "- $", " -   ", "$−"])
def test_an_accountants_dash_is_zero(zero):
    assert_allclose(judge([" $1,200.50 ", zero, "-", " $3.00 "])[1], [1200.5, 0, np.nan, 3])


@pytest.mark.parametrize(
    ("counts", "levels"),
    [
        ({"AA": 81, "Aa": 18, "aa": 1}, 3),
        ({"mW": 30, "MW": 30, "Other": 30, "other": 1}, 3),
        ({"AaBb": 30, "AABB": 30, "aabb": 30}, 3),
        ({"NY": 60, "ny": 2, "CA": 30}, 2),
        ({"Male": 30, "MALE": 30, "Female": 30, "female": 30, "No": 9, "NO": 9}, 3),
    ],
)
def test_letter_case_parts_codes_but_not_slips_or_words(counts, levels):
    assert len(judge([word for word in counts for _ in range(counts[word])])[1].keys) == levels


def test_ambiguous_dates_need_an_option():
    cells = ["01/02/1970", "03/02/1970"]
    with pytest.raises(ValueError, match=r'"01/02/1970".*--dates'):
        judge(cells)
    assert_allclose((judge(cells, dates="dmy")[1] - 1970) * 365.25, [31, 33])
    assert_allclose((judge(cells, dates="mdy")[1] - 1970) * 365.25, [1, 60])


@pytest.mark.parametrize(("other", "value"), [("0,5", 1234), ("0.5", 1.234), ("5", None)])
def test_other_columns_settle_a_doubtful_mark(other, value, tmp_path):
    (tmp_path / "t.csv").write_text(f"x;z\n1.234;{other}\n950;7\n2.500;8\n")
    table = read_table(tmp_path / "t.csv")
    if value is None:
        with pytest.raises(ValueError, match=r'"1\.234".*--decimal'):
            interpret(table, "x", print)
    else:
        assert interpret(table, "x", print).parse(table).values[0] == value


@pytest.mark.parametrize("cells", [MEASURED, ["1", "2", "3", "4"] * 50])
def test_a_stray_word_among_numbers_is_missing_and_named(cells):
    column, values, told = judge([*cells[:7], "about 3", *cells[7:]])
    assert isinstance(column, Number)
    assert_allclose(values, [*map(float, cells[:7]), np.nan, *map(float, cells[7:])])
    assert '"about 3", first in data row 8' in told


def test_a_common_word_among_many_numbers_is_missing_too():
    column, values, told = judge(MEASURED + ["refused"] * 300)
    assert isinstance(column, Number)
    assert np.isnan(values).sum() == 300
    assert '"refused"' in told


def test_a_few_numbers_beside_a_common_word_are_labels():
    assert judge(["0", "1", "2", "3+"] * 50)[1].labels == ["0", "1", "2", "3+"]


def test_mixed_units_are_refused():
    with pytest.raises(ValueError, match="another way or unit"):
        judge([f"{cell} {'kg' if i % 3 else 'lb'}" for i, cell in enumerate(MEASURED)])


def test_only_an_empty_cell_is_missing_in_text():
    assert judge(["NA", "None", "EU", "null", None])[1].labels == ["NA", "None", "EU", "null", ""]
    assert_allclose(judge(["1.5", "NA", "null", " "])[1], [1.5, np.nan, np.nan, np.nan])


def test_spellings_of_a_level_are_joined():
    cells = ["Café", "CAFÉ ", "Cafe\u0301", "Café", "Ｃａｆé", "tea\0", "Tea.", "Tea", "Tea"]
    levels = judge(cells)[1]
    assert [levels.labels[code] for code in levels.codes] == ["Café"] * 5 + ["Tea"] * 4


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("id", np.arange(60), Unusable),
        ("Unnamed: 0", np.arange(60) * 3, Unusable),
        ("customerId", np.arange(60)[::-1] * 7, Unusable),
        ("编号", np.arange(60) + 1000, Unusable),
        ("anything", np.arange(1, 61), Unusable),
        ("name", [f"person {i}" for i in range(60)], Unusable),
        (
            "customer",
            [f"{7 * i + 1000}-{chr(65 + i % 26)}HV{chr(65 + i // 26)}" for i in range(60)],
            Unusable,
        ),
        ("customer", [f"{7 * i + 1000}{chr(65 + i % 26)}" for i in range(60)], Unusable),
        ("seat", [f"{1 + i % 30}{'ABC'[i % 3]}" for i in range(90)], Category),
        ("x", pa.array([0.5, 1.5] * 30).dictionary_encode(), Category),
        ("x", pa.array(["10", "20"] * 30).dictionary_encode(), Category),
        ("x", ["5 m", "12 m", "7.5 m"], Number),
        ("store_id", np.arange(60) % 6, Category),
        ("code", ["01", "02", "10"] * 20, Category),
        ("x", ["yes", "NO", "TRUE", "n/a"], Category),
        ("year", np.arange(1950, 2010), Number),
        ("paid", np.arange(60) * 7 + 3, Number),
        ("index", np.linspace(0.5, 9.5, 60), Number),
        ("x", ["2020.1", "2020.2", "2020.3"], Number),
        ("order date", [44197, 44228, 44300], Date),
        ("x", ["Jan 2021", "Feb 2021", "Mar 2021"], Date),
        ("x", [None, "NA", None], Unusable),
        ("x", [[1], [2]], Unusable),
    ],
)
def test_kinds_of_column(name, cells, kind):
    assert isinstance(judge(cells, name)[0], kind)


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["1h05", "2h30", "0"], [3900, 9000, 0]),
        (["1:23.5", "0:59.25", "2:00.0"], [83.5, 59.25, 120]),
        (["59:30", "1:02:11", "9:05"], [3570, 3731, 545]),
        (["750ms", "1.5s", "2 min"], [0.75, 1.5, 120]),
        (["1.02:00:00", "00:30:00", "2:00:00:01"], [93600, 1800, 172801]),
        (["2h 5m", "cancelled", "45m"], [7500, np.nan, 2700]),
    ],
)
def test_other_spellings_of_lengths(cells, seconds):
    column, values, _ = judge(cells)
    assert_allclose(values * SECONDS[column.unit], seconds)


@pytest.mark.parametrize("zone", ["Z", "+01:00", " EST", " UTC-5", " (CEST)"])
def test_a_zone_leaves_the_clock_as_written(zone):
    assert_allclose(judge([f"08:30:00{zone}", f"21:00:00{zone}"])[1], [8.5, 21])
    assert read_dates(pa.array([f"1970-01-02 06:00:00{zone}"])).values == 1.25


def test_the_terms_of_a_loan_are_not_minutes():
    assert isinstance(judge(["1W", "1M", "3M", "2W"] * 5)[0], Category)


@pytest.mark.parametrize("units", [("k", "M"), (" g", " l")])
def test_units_of_one_letter_are_not_taken_for_codes(units):
    with pytest.raises(ValueError, match="another way or unit"):
        judge([f"{7 * i + 1}{units[i % 2]}" for i in range(90)])


def test_joining_spellings_never_makes_a_column_constant():
    assert len(judge(["ABC", "Abc", "abc"] * 20)[1].keys) == 3


def test_a_stated_missing_value_spares_other_codes():
    levels = judge(["AA", "Aa", "aa", "UNKNOWN"] * 9, missing=("aa", "unknown"))[1]
    assert levels.labels == ["AA", "Aa", ""]


def test_pythons_times_keep_their_own_offsets():
    offsets = [datetime.timezone(datetime.timedelta(hours=hours)) for hours in (-5, -4)]
    cells = [datetime.datetime(1970, 1, 1, 6, tzinfo=offset) for offset in offsets]
    assert_allclose((judge(cells)[1] - 1970) * 365.25, 0.25)


@pytest.mark.parametrize("between", ["T", " ", ",", ", ", " at "])
def test_what_parts_a_date_from_its_time(between):
    assert read_dates(pa.array([f"2 Jan 1970{between}06:00"])).values == 1.25
