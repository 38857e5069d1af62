"""Files in the forms that statistics offices, grid operators and archives publish. All values are made up."""

import codecs
import io
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forecastlab
from forecastlab.data.table import Table
from forecastlab.data.time.weeks import read_weeks
from forecastlab.errors import UserError
from forecastlab.support.settings import build

FOLDER = Path(__file__).parent / "downloads"
YEARS = [5022209, 5046437, 5074703]
STORES = {"id": "Store", "target": "Weekly_Sales"}
BY_POSITION = {"header": 0, "time": ["column1", "column2"], "target": "column4"}
NAN = np.nan


def load(path, **keys):
    return build(Table, {"path": str(path), **keys}, "data").load()


def coming(panel, steps=1):
    return [panel.clock.label(panel.rows + step) for step in range(steps)]


def said(panel):
    return " ".join(map(str, (*panel.notes, *panel.warnings)))


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "keys", "rows", "then", "last"),
    [
        ("fiscal_years.csv", {}, 12, ["2012-01-01", "2013-01-01"], [61.5]),
        ("cdc_2015.csv", {}, 30, ["2016-05-01"], [29.5]),
        ("cdc_2015.csv", {"weeks": "iso"}, 31, ["2016-05-02"], [29.5]),
        ("german.tsv", {"decimal": "comma"}, 60, ["2024-03-01"], [2613]),
        ("counter.csv", {}, 40, ["100040000"], [1.61]),
        ("trends.csv", {}, 30, ["2024-08-04"], [79, 20]),
        ("intervals.csv", {}, 96, ["2024-01-05 00:00:00"], [73.5]),
        ("intervals.csv", {"time_format": "%d.%m.%Y %H:%M"}, 96, ["2024-01-05 00:00:00"], [73.5]),
        ("flags.tsv", {}, 12, ["2020-01-01"], [1019, 2019, 3019]),
        ("years_across.csv", {}, 30, ["2020-01-01"], YEARS),
        ("bank.zip", {}, 30, ["2020-01-01"], YEARS),
        ("zipped.csv", STORES, 20, ["2024-05-24"], [100.5, 200.5, 300.5]),
        ("year_by_month.csv", {}, 94, ["2023-11-01"], [93.5]),
        ("fiscal_quarters.csv", {}, 28, ["2025-01-01", "2025-04-01"], [27.5]),
        ("cdc_week53.csv", {}, 30, ["2015-04-26"], [29.5]),
        ("year_dash_week.csv", {}, 60, ["2024-02-26"], [59.5]),
        ("two_tickers.csv", {}, 40, ["2024-02-26"], [139.5, 239.5, 1039, 2039]),
        ("periods_445.csv", {}, 48, ["2023-02-25", "2023-03-25", "2023-04-29"], [147.5]),
        ("twice_monthly.csv", {}, 48, ["2024-01-01", "2024-01-15"], [147.5]),
        ("small.tsf", {}, 36, ["2023-01-01"], [135.5, 235.5, 335.5]),
        ("stores.csv", STORES, 20, ["2024-05-24"], [100.5, 200.5, 300.5]),
        ("utc_midnights.csv", {"timezone": "Europe/Berlin"}, 60, ["2024-04-30"], [59.5]),
        ("nth_day_alone.csv", {}, 14, ["2024-03-18"], [131]),
        ("nth_day.csv", {}, 14, ["2024-03-18"], [131, 68]),
        ("nth_day.csv", {"table": 2}, 14, ["2024-03-18"], [68]),
        ("footnotes.csv", {}, 30, ["2023-07-01"], [121.8, 132.2, 109.7]),
        ("total_first.csv", {"target": "Views"}, 35, ["2024-05-06"], [1540]),
        ("volume_km.csv", {"target": "Vol."}, 35, ["2024-03-22"], [1_010_000]),
        ("year_once.csv", {"target": "Preisindex"}, 34, ["2023-11-01"], [106.2]),
        ("jahr_monat.csv", {"target": "Preisindex"}, 34, ["2023-11-01"], [106.2]),
        ("dash_zero.csv", {"encoding": "cp1252", "dash": "zero"}, 34, ["2023-11-01"], [105.9, 1.9, 0]),
        ("comment_header.txt", BY_POSITION, 36, ["2023-01-01"], [216.23]),
        ("comment_header.txt", {"target": "column4"}, 36, ["2023-01-01"], [216.23]),
    ],
)
def test_each_kind_of_download(name, keys, rows, then, last):
    panel = load(FOLDER / name, **keys)
    assert (panel.rows, coming(panel, len(then)), panel.target[-1].tolist(), panel.warnings) == (rows, then, last, ())


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("german.tsv", {}, "data.decimal"),
        ("stores.csv", {}, r"data\.id=Store "),
        ("stores.csv", {"target": "Weekly_Sales"}, r"data\.id=Store "),
        ("utc_midnights.csv", {}, "data.timezone"),
        ("intervals.csv", {"time_format": "%d.%m.%Y %H:%M - %d.%m.%Y %H:%M"}, "names a part of the time twice"),
        ("cdc_week53.csv", {"weeks": "iso"}, "WEEK 53 in line 15"),
    ],
)
def test_what_cannot_be_told_names_its_key(name, keys, cause):
    with pytest.raises(UserError, match=cause):
        load(FOLDER / name, **keys)


def test_names_above_a_row_of_units_are_kept():
    panel = load(FOLDER / "dash_zero.csv", encoding="cp1252", dash="zero")
    assert panel.ids == ("Price index", "Change on previous year's month", "Change on previous month")


def test_a_last_column_may_lack_its_name():
    panel = load(FOLDER / "short_header.csv", target="average")
    assert (coming(panel), panel.target[-1].tolist()) == (["2023-01-01"], [216.23])
    assert "column8" in str(panel.warnings[0])


@pytest.mark.parametrize("name", ["periods_445.csv", "twice_monthly.csv"])
def test_uneven_periods_are_forecast_again_and_scored(name):
    table = pd.read_csv(FOLDER / name)
    dates = table.iloc[:, 0].tolist()
    made = forecastlab.run(table[:40], "linear", horizon=3, settings={"data.holidays": "US"})
    assert made.forecast.ds.astype(str).tolist() == dates[40:43] and len(made.score(table[40:42]).rows) == 2
    assert made.predict(table[5:44]).ds.astype(str).tolist() == dates[44:47]


@pytest.mark.parametrize(
    ("times", "then"),
    [
        ("1998-99|1999-00|2000-01", "2001-01-01"),
        ("2008/09|2009/10", "2010-01-01"),
        ("2019\u20132020|2020\u20132021", "2021-01-01"),
        ("FY22|FY23", "2024-01-01"),
        ("Q3 FY23|Q4 FY23", "2024-01-01"),
        ("2022-23 Q4|2023-24 Q1", "2023-04-01"),
        ("3Q23|4Q23", "2024-01-01"),
        ("2023-S1|2023-S2", "2024-01-01"),
        ("2023-51|2023-52|2024-01", "2024-01-08"),
        ("2000-01|2000-02|2000-03", "2000-04-01"),
        ("2010-11|2010-12|2011-01", "2011-02-01"),
        ("2000-01|2001-01|2002-01", "2003-01-01"),
        ("2024-01-01 - 2024-01-07|2024-01-08 - 2024-01-14", "2024-01-15"),
        ("Jan 1, 2024 to Jan 7, 2024|Jan 8, 2024 to Jan 14, 2024", "2024-01-15"),
        ("2024-01-01T00:00Z/2024-01-01T01:00Z|2024-01-01T01:00Z/2024-01-01T02:00Z", "2024-01-01 02:00:00+00:00"),
        ("13.01.2024 - 08:00|13.01.2024 - 09:00", "2024-01-13 10:00:00"),
        ("2024-01-15|2024-01-31|2024-02-15|2024-02-29|2024-03-15", "2024-03-31"),
        ("2024-01-01|2024-01-16|2024-02-01|2024-03-01|2024-03-16", "2024-04-01"),
        ("|".join(pd.date_range("2022-01-01", periods=20, freq="WOM-3FRI").astype(str)), "2023-09-15"),
        ("2024-01-01|2024-01-15|2024-01-29|2024-02-12|2024-02-26", "2024-03-11"),
    ],
)
def test_more_ways_to_name_a_period(timed, times, then):
    assert coming(timed(times.split("|"))) == [then]


@pytest.mark.parametrize(
    "times", ["2023-11|2023-12|2023-13", "2023Q3|2023Q4|2023Q5", "2001-02|2002-03|2003-05", "2023Q3|2023Q4|2024"]
)
def test_one_wrong_label_does_not_change_how_the_others_are_read(timed, times):
    with pytest.raises(UserError, match="line 4"):
        timed(times.split("|"))


@given(st.dates(date(1900, 1, 8), date(2100, 1, 1)))
def test_weeks_equal_pythons_and_the_definition_of_the_us_ones(day):
    year, week, _ = day.isocalendar()
    assert read_weeks(np.array([year]), np.array([week]), "iso").starts[0].date() == date.fromisocalendar(year, week, 1)
    sunday = pd.Timestamp(day) - pd.Timedelta(days=day.isoweekday() % 7)
    wednesday = sunday + pd.Timedelta(days=3)  # a week belongs to the year that has most of its days
    assert (
        read_weeks(np.array([wednesday.year]), np.array([(wednesday.day_of_year + 6) // 7]), "us").starts[0] == sunday
    )


@pytest.mark.parametrize("by_start", [False, True])
def test_a_retail_year_with_53_weeks_equals_pandas_quarters(timed, by_start):
    quarters = pd.date_range("2016-01-01", periods=37, freq="REQ-N-JAN-SAT-4")
    dates = pd.DatetimeIndex(
        [end + pd.Timedelta(weeks=weeks, days=int(by_start)) for end in quarters for weeks in (0, 4, 9)]
    )
    assert 14 in np.diff(quarters) // pd.Timedelta(weeks=1)
    assert coming(timed(dates[2:40].delete(7)), 70) == dates[40:110].astype(str).tolist()


def test_large_numbers_as_times_are_unix_times_only_where_that_is_plain(read):
    assert coming(read("timestamp,y\n100000000,1.5\n100003600,2\n"))[0].startswith("1973-03-03 11:46")
    with pytest.raises(UserError, match="Unix time, or a step"):
        read("ds,y\n100000000,1.5\n100003600,2\n")
    assert coming(read("step,y\n30000,1.5\n40000,2\n")) == ["50000"]


def test_three_decimals_are_doubted_only_where_they_may_group_thousands(read):
    text = "day\trate\tother\n2024-01-01\t1.085\t7\n2024-01-02\t1.091\t8\n"
    assert "data.decimal=comma" in str(read(text).warnings[0]) and read(text).target[0, 0] == 1.085
    for sure in (text.replace("\t", ","), text.replace("1.091", "0.991"), text.replace("\t8", "\t8.5")):
        assert not read(sure).warnings
    assert not read(text, decimal="point").warnings


def test_flags_limits_and_official_gaps(read):
    cells = ["12 p", ": c", "..", "3.5 ep", "<0.1", "7(P)", "***", "0.1"]
    panel = read("ds;y\n" + "".join(f"{step};{cell}\n" for step, cell in enumerate(cells)))
    np.testing.assert_array_equal(panel.target[:, 0], [12, NAN, NAN, 3.5, 0.05, 7, NAN, 0.1])
    for cell in ("1.2 bn", "1.2 B", "3 m", "5 kg"):
        with pytest.raises(UserError, match="line 3"):
            read(f"ds;y\n1;4\n2;{cell}\n3;5\n")


def test_a_banks_archive_with_titles_empty_years_and_larger_metadata(write):
    def line(*cells):
        return "".join(f'"{cell}",' for cell in cells) + "\r\n"

    text = "\ufeff" + line("Data Source", "Indicators") + "\r\n" + line("Last Updated Date", "2024-06-28") + "\r\n"
    text += line("Country Name", "Country Code", "Indicator Name", "Indicator Code", *range(1960, 2024))
    for name, first in (("Aland", 1995), ("Bland, Rep.", 2030), ("Cland", 2010), ("Dland", 1990)):
        text += line(
            name,
            name[:3].upper(),
            "GDP (US$)",
            "NY.GDP",
            *(year + 0.5 if first <= year < 2023 else "" for year in range(1960, 2024)),
        )
    members = {
        "Metadata_Country_API.csv": "a,b\n" * 9000,
        "API_NY.csv": text,
        "__MACOSX/._API_NY.csv": "\0",
        ".DS_Store": "\0",
    }
    panel = load(write(zipped(members), "bank.zip"))
    assert (panel.ids, coming(panel)) == (("Aland", "Bland, Rep.", "Cland", "Dland"), ["2023-01-01"])
    np.testing.assert_array_equal(panel.target[-1], [2022.5, NAN, 2022.5, 2022.5])


def test_an_archive_of_several_tables_asks_which(write, sales):
    workbook = io.BytesIO()
    sales.to_excel(workbook, index=False)
    path = write(zipped({"data/train.csv": sales.to_csv(index=False), "data/more.xlsx": workbook.getvalue()}), "a.zip")
    with pytest.raises(UserError, match=r"(?s)several tables.*data\.sheet"):
        load(path)
    assert load(path, sheet="train").fingerprint == load(path, sheet="more.xlsx").fingerprint
    assert load(write(workbook.getvalue(), "misnamed.csv")).fingerprint == load(path, sheet="train").fingerprint


def test_a_folder_of_parquet_parts_with_partitions(read, sales, tmp_path):
    sales = sales.replace({"north": "001", "south": "a b/c"})
    for part in (sales[:50], sales[50:]):
        part.to_parquet(tmp_path / "parts", partition_cols=["unique_id"])
    (tmp_path / "parts" / "_SUCCESS").touch()
    assert load(tmp_path / "parts").fingerprint == read(sales).fingerprint
    sales.assign(more=1).to_parquet(tmp_path / "parts" / "other.parquet")
    with pytest.raises(UserError, match="other columns"):
        load(tmp_path / "parts")
    with pytest.raises(UserError, match="folder without Parquet"):
        load(FOLDER)


def test_only_the_parts_of_a_parquet_folder_are_read(read, sales, tmp_path):
    sales, folder = sales.replace({"north": "001", "south": "1"}), tmp_path / "parts"
    sales.to_parquet(folder, partition_cols=["unique_id"])
    for name in ("README.md", "unique_id=1/._part.parquet", "_temporary/unique_id=2/a.parquet", "old/a.parquet"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("no table")
    (folder / "unique_id=latest").symlink_to(folder / "unique_id=1")
    assert load(folder).fingerprint == read(sales).fingerprint
    (folder / "_delta_log").mkdir()
    with pytest.raises(UserError, match="Delta table"):
        load(folder)


@pytest.mark.parametrize(
    ("labels", "then"),
    [
        (["2019", "2018", "2017", "2016"], "2020-01-01"),
        (["2023M04", "2023M03", "2023M02", "2023M01"], "2023-05-01"),
        (["2023-Q4", "2023-Q3", "2023-Q2", "2023-Q1"], "2024-01-01"),
        (["2019 [YR2019]", "2018 [YR2018]", "2017 [YR2017]", "2016 [YR2016]"], "2020-01-01"),
        (["Y2019", "Y2018", "Y2017", "Y2016"], "2020-01-01"),
        (["2019-20", "2018-19", "2017-18", "2016-17"], "2020-01-01"),
    ],
)
def test_periods_across_newest_first_with_flags_on_most_values(read, labels, then):
    panel = read(
        "unit,geo\\time\t"
        + " \t".join(labels)
        + "\nN,A\t4 p\t3 e\t2 \t: \nN,B\t8 p\t7 e\t: c\t5 \nN,C\t: \t: \t: \t: \n"
    )
    assert coming(panel) == [then]
    np.testing.assert_array_equal(panel.target.T[:2], [[NAN, 2, 3, 4], [5, NAN, 7, 8]])


def test_the_long_forms_of_statistics_offices(read):
    rows = "".join(
        f"X,21/03/24 23:00:00,A,{geo},{year},{year - 2000}.5,p\n" for geo in ("AT", "BE") for year in (2021, 2022, 2023)
    )
    sdmx = read("DATAFLOW,LAST UPDATE,freq,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG\n" + rows)
    assert (sdmx.ids, coming(sdmx), sdmx.target[-1].tolist()) == (("AT", "BE"), ["2024-01-01"], [23.5, 23.5])
    for letter, then in (("M", "2023-04-01"), ("Q", "2023-10-01")):
        rows = "".join(f"LNS1,2023,{letter}0{part},{part}.5\n" for part in (1, 2, 3))
        assert coming(read("Series ID,Year,Period,Value\n" + rows)) == [then]


@pytest.mark.parametrize("form", ["%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M:%S"])
def test_a_grid_operators_year_over_both_clock_changes(read, form):
    hours = pd.date_range("2024-03-30", "2024-10-29", freq="h", tz="Europe/Berlin").tz_localize(None)
    lines = [f'"{hour:{form}} - {hour + pd.Timedelta(hours=1):{form}}","{at}.5","EUR"' for at, hour in enumerate(hours)]
    skipped = pd.Timestamp("2024-03-31 02:00")
    lines.insert(26, f'"{skipped:{form}} - {skipped + pd.Timedelta(hours=1):{form}}","",""')
    lines[5] = lines[5].replace(" - ", " (CET) - ")
    text = '"MTU (CET/CEST)","Price","Currency"\n' + "\n".join(lines)
    with pytest.raises(UserError, match=r"data\.timezone"):
        read(text)
    assert read(text, timezone="Europe/Berlin").target[:, 0].tolist() == [at + 0.5 for at in range(len(hours))]


def test_a_start_and_an_end_in_two_columns(read):
    panel = read(
        "Datum von;Datum bis;Last\n13.01.2024 00:00;13.01.2024 01:00;1.234,5\n13.01.2024 01:00;13.01.2024 02:00;7\n"
    )
    assert (coming(panel), panel.target[:, 0].tolist()) == (["2024-01-13 02:00:00"], [1234.5, 7])


def test_time_that_runs_down_and_across(read):
    months = pd.date_range("2021-01-01", periods=12, freq="MS").strftime("%B")
    grid = pd.DataFrame(np.arange(36.0).reshape(3, 12), pd.Index([2021, 2022, 2023], name="Year"), months)
    with_totals = grid.assign(Annual=grid.sum(axis=1)).reset_index()
    for panel in (read(with_totals), read(grid.T.rename_axis("Month").reset_index()), Table().read_frame(grid)):
        assert (panel.target[:, 0].tolist(), coming(panel), panel.series) == (list(range(36)), ["2024-01-01"], 1)
    assert "Left out: Annual" in said(read(with_totals)) and read(with_totals, layout="wide").series == 13
    two = pd.concat([with_totals.assign(Station=name) for name in ("Alt", "Berg")])
    assert read(two).ids == ("Alt", "Berg")
    fiscal = grid[[*months[3:], *months[:3]]].reset_index()
    assert "steps of one series" in said(read(fiscal))

    hours = pd.DataFrame(
        np.arange(48.0).reshape(2, 24), ["2024-01-01", "2024-01-02"], [f"{hour:02}:00" for hour in range(24)]
    )
    panel = read(hours.rename_axis("Date").reset_index())
    assert (panel.target[:, 0].tolist(), coming(panel)) == (list(range(48)), ["2024-01-03 00:00:00"])


@pytest.mark.parametrize("form", ["by price", "by ticker", "merged cells", "one ticker"])
def test_names_on_several_rows(read, form):
    columns = pd.MultiIndex.from_product([["Close", "Open", "Volume"], ["AAA", "BBB"]], names=["Price", "Ticker"])
    table = pd.DataFrame(np.arange(30.0).reshape(5, 6), pd.bdate_range("2024-01-01", periods=5, name="Date"), columns)
    table = {"by ticker": table.swaplevel(axis=1).sort_index(axis=1), "one ticker": table.iloc[:, ::2]}.get(form, table)
    text = table.to_csv()
    if form == "merged cells":
        text = text.replace("Close,Close,Open,Open,Volume,Volume", "Close,,Open,,Volume,")
    panel = read(text, time="Date")
    assert panel.ids == tuple(name[0] if form == "one ticker" else "/".join(name) for name in table.columns)
    assert panel.target.tolist() == table.to_numpy().tolist()


def test_an_archives_series_keep_their_own_dates_gaps_and_attributes(write):
    head = b"# Caf\xe9\n@attribute series_name string\n@attribute type string\n@attribute start_timestamp date\n"
    rows = b"@data\nT1:x:1750-01-01 00-00-00:1.234,?,3.000\nT2:z:2001-04-01 00-00-00:4.000,5.000\n"
    panel = load(write(zipped({"m.tsf": head + b"@frequency quarterly\n" + rows}), "m.zip"), static="type")
    np.testing.assert_array_equal(panel.target.T, [[1.234, NAN, 3], [NAN, 4, 5]])
    assert [panel.clock.label(3, series) for series in (0, 1)] == [
        "1750-10-01",
        "2001-10-01",
    ] and "type=x" in panel.static
    off_grid = load(write(codecs.BOM_UTF8 + head + b"@frequency yearly\n" + rows, "y.tsf"))
    assert not off_grid.clock.dated and "share no grid" in said(off_grid)


def test_a_model_that_took_years_for_steps_still_forecasts_that_file():
    table = pd.read_csv(FOLDER / "years_across.csv")
    old = forecastlab.run(table.iloc[:, :-2], "persistence", horizon=1, settings={"data.time_format": "steps"})
    assert old.predict(table).ds.tolist() == [2020] * 3


@pytest.mark.parametrize(
    "name", ["years_across.csv", "year_by_month.csv", "fiscal_quarters.csv", "cdc_2015.csv", "trends.csv"]
)
def test_a_download_saved_again_holds_the_same_values(read, tmp_path, name):
    table, clean = pd.read_csv(FOLDER / name, skiprows=2 * (name == "trends.csv")), load(FOLDER / name)
    table.to_excel(tmp_path / "again.xlsx", index=False)
    floats = table.astype(dict.fromkeys(table.select_dtypes("number"), float))
    for panel in (read(table.iloc[:, ::-1]), load(tmp_path / "again.xlsx"), read(floats.to_csv(index=False, sep=";"))):
        assert coming(panel) == coming(clean)
        np.testing.assert_array_equal(np.sort(panel.target), np.sort(clean.target))


def test_dates_that_a_spreadsheet_has_changed_are_refused(read, timed):
    with pytest.raises(UserError, match="fiscal years"):
        timed(["2000-01-01", "2001-02-01", "2002-03-01"])
    with pytest.raises(UserError, match="time_format=excel"):
        read("period_end,sales\n43526,1.5\n43554,2.5\n43589,3.5\n")
