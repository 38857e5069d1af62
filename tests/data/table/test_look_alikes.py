"""Tables that resemble a known kind of download, and forms of those kinds with one more twist."""

import calendar
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from forecastlab.data.table import Table
from forecastlab.errors import UserError

YEARS = range(2005, 2024)
DAYS = pd.date_range("2024-01-01", periods=30)
MONTHS = pd.date_range("2019-01-01", periods=30, freq="MS")
NAMES = list(calendar.month_abbr)[1:]
GERMAN = ["Jan", "Feb", "März", "Apr", "Mai", "Juni", "Juli", "Aug", "Sep", "Okt", "Nov", "Dez"]
RELEASE = ["Title,Prices", "Unit,Index", "Release date,17-01-2024", "Next release,14 February 2024", "Notes,"]


def load(path):
    return Table(path=str(path)).load()


def joined(cells, mark=","):
    return mark.join(map(str, cells))


def text(lines):
    return "\n".join(lines) + "\n"


def summary(panel):
    return panel.target.shape, panel.clock.label(panel.rows), panel.target[-1].tolist()


CASES = {
    "fiscal year and quarter": (
        ["Year,Quarter,GDP", *(f"{y}-{(y + 1) % 100:02},Q{q},{y + q}" for y in YEARS for q in range(1, 5))],
        ((76, 1), "2024-01-01", [2027]),
    ),
    "a fiscal quarter beside the date": (
        ["Invoiced,Fiscal Quarter,sales", *(f"{d:%F},FY{d:%y} Q{d.quarter},{d.month}" for d in MONTHS)],
        ((30, 1), "2021-07-01", [6]),
    ),
    "a fiscal year beside year and month": (
        ["Year,Month,FY,sales", *(f"{d.year},{d.month},FY{d:%y},{d.month}" for d in MONTHS)],
        ((30, 1), "2021-07-01", [6]),
    ),
    "meals called time_period": (
        ["date,time_period,y", *(f"{d:%F},{meal},{len(meal)}" for d in DAYS for meal in ("dinner", "lunch"))],
        ((30, 2), "2024-01-31", [6, 5]),
    ),
    "hotels by their stars": (
        ["date,class,sales", *(f"{d:%F},{stars}*,{10 * stars}" for d in DAYS for stars in (3, 4))],
        ((30, 2), "2024-01-31", [30, 40]),
    ),
    "sensors named like years": (
        ["site,line,date,2001,2002,2003,2004", *(f"A,x,{d:%F},1.5,2,3,{d.day}" for d in DAYS)],
        ((30, 4), "2024-01-31", [1.5, 2, 3, 30]),
    ),
    "questions named like quarters": (
        ["date,year,Q1,Q2,Q3,Q4", *(f"{d:%F},{d.year},1,2,3,4" for d in MONTHS)],
        ((30, 4), "2021-07-01", [1, 2, 3, 4]),
    ),
    "estimated years across": (
        [f"Country,{joined(range(2010, 2022))},2022E,2023 (p)", *(f"{name},{joined(range(14))}" for name in "AB")],
        ((14, 2), "2024-01-01", [13, 13]),
    ),
    "a provisional year": (["Year,y", *(f"{y},1" for y in YEARS), "2024*,2"], ((20, 1), "2025-01-01", [2])),
    "a flag and a note for each year": (
        [
            f"Area,{joined(f'Y{y},Y{y}F,Y{y}N' for y in YEARS)}",
            *(f"{a},{joined(f'{y},A,' for y in YEARS)}" for a in "XZ"),
        ],
        ((19, 2), "2024-01-01", [2023, 2023]),
    ),
    "years above months, below a release's details": (
        [*RELEASE, *(f"{y},0" for y in YEARS), *(f"{y} {name.upper()},{y}" for y in YEARS for name in NAMES)],
        ((228, 1), "2024-01-01", [2023]),
    ),
    "a year's mean as month 13": (
        ["year,period,value", *(f"{y},M{month:02},{month}" for y in YEARS for month in range(1, 14))],
        ((228, 1), "2024-01-01", [12]),
    ),
    "unnamed years and German months": (
        [";;Index", *(f"{d.year};{GERMAN[d.month - 1]};{d.month},5" for d in MONTHS), "__________", "Stand: heute"],
        ((30, 1), "2021-07-01", [6.5]),
    ),
    "months with a point": (["Monat;y", *(f"{d:%m.%Y};{d.month}" for d in MONTHS)], ((30, 1), "2021-07-01", [6])),
    "units and footnotes": (
        [
            f"Product,{joined(f'{d:%B %Y}' for d in MONTHS)}",
            ",2002=100",
            *(f"{name},{joined(range(29))},29E" for name in ("Food", "Fuel", "Rent", "Toys", "Wine", "Wool")),
            *("", "Footnotes:", "1,This is an index.", "E,use with caution"),
        ],
        ((30, 6), "2021-07-01", [29] * 6),
    ),
    "lined up with spaces, below a title": (
        [
            "Mean temperature, by month",
            "year" + joined((f"{name:>7}" for name in [*NAMES, "ann"]), ""),
            *(f"{y}" + joined((f"{month:7.1f}" for month in range(1, 14)), "") for y in YEARS),
            "2024    1.0    2.0" + " " * 70 + "   99.0",
        ],
        ((230, 1), "2024-03-01", [2]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_series_and_their_times(read, case):
    lines, expected = CASES[case]
    assert summary(read(text(lines))) == expected


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["Year,Month,y", *(f"FY{y},{name},1" for y in YEARS for name in NAMES)], "a fiscal year"),
        (["date,y", *(f"{d:%F},5.50{' dr' * (d.day == 9)}" for d in DAYS)], "'5.50 dr'"),
        (["date,y", *(f"{d:%F},{'850 us' if d.day == 9 else '1.2 s'}" for d in DAYS)], "'850 us'"),
        (["Datum;y;Version", *(f"{d:%d.%m.%Y};2.{600 + d.day};1.2" for d in DAYS)], "may group thousands"),
    ],
)
def test_what_has_two_readings_is_refused(read, lines, cause):
    with pytest.raises(UserError, match=cause):
        read(text(lines), target="y")


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["date,y", *(f"{d:%F},{d.day} s" for d in DAYS)], "have a flag"),
        (["Month,FY19,FY20,FY21", *(f"{name},1,2,3" for name in NAMES[3:] + NAMES[:3])], "steps of one series"),
        ([f"Year,{joined(range(1, 13))}", *(f"{y},{joined(range(20, 32))}" for y in YEARS)], "steps of one series"),
    ],
)
def test_a_doubtful_reading_is_warned_of(read, lines, words):
    assert words in " ".join(map(str, read(text(lines)).warnings))


def test_the_hour_that_repeats_may_be_spelt_in_two_ways(read):
    hours = ["00:00", "01:00", "02:00 (CEST)", "02:00 (CET)", "03:00", "04:00"]
    lines = [f"27/10/2024 {hours[at]} - 27/10/2024 {hours[at + 1]},{at}" for at in range(5)]
    assert read(text(["MTU,load", *lines]), timezone="Europe/Berlin").target[:, 0].tolist() == [0, 1, 2, 3, 4]


def test_only_needed_ids_are_advised(read):
    lines = [f"{store},{dept},{d:%F},{d.day}.5,{d.day == 9}" for store in (1, 2) for dept in (1, 2) for d in DAYS]
    with pytest.raises(UserError, match=r"data.id=\[Store,Dept\]"):
        read(text(["Store,Dept,Date,Sales,IsHoliday", *lines]), target="Sales")


def test_a_table_is_not_taken_for_a_list_of_codes(tmp_path):
    with zipfile.ZipFile(tmp_path / "sales.zip", "w") as archive:
        archive.writestr("sales by area codes.csv", text(["date,y", *(f"{d:%F},{d.day}" for d in DAYS)]))
        archive.writestr("holidays.csv", "date,flag\n2024-01-01,1\n2024-01-02,1\n")
    with pytest.raises(UserError, match="several tables"):
        load(tmp_path / "sales.zip")


def test_zipped_parquet_parts(tmp_path):
    table = pd.DataFrame({"date": MONTHS, "year": MONTHS.year, "sales": np.arange(30.0)})
    table.to_parquet(tmp_path / "export" / "sales", partition_cols=["year"])
    panel = load(shutil.make_archive(tmp_path / "sales", "zip", tmp_path / "export"))
    assert summary(panel) == ((30, 1), "2021-07-01", [29])


def test_text_that_is_named_xls(tmp_path):
    (tmp_path / "outlook.xls").write_text(text(["date\ty", *(f"{d:%F}\t{d.day}" for d in DAYS)]))
    assert summary(load(tmp_path / "outlook.xls")) == ((30, 1), "2024-01-31", [30])


def test_an_archive_file_without_dates_keeps_its_frequency(tmp_path):
    (tmp_path / "m.tsf").write_text(f"@attribute name string\n@frequency monthly\n@data\nT1:{joined(range(40))}\n")
    assert load(tmp_path / "m.tsf").clock.freq == "MS"
