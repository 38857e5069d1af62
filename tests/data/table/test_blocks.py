"""Tables among titles, comments, totals, footnotes and other tables, and what only looks like those."""

import numpy as np
import pandas as pd
import pytest

from forecastlab.data.table import Table
from forecastlab.errors import UserError
from forecastlab.messages.data import OtherTablesIgnored, SuffixesScaled, SumsLeftOut

DAYS = pd.date_range("2024-03-01", periods=20)
MONTHS = pd.date_range("2021-01-01", periods=30, freq="MS")
YEARS = range(2005, 2024)
ROWS = [f"{day:%F},{day.day}" for day in DAYS]
COUNTED = [f"{at:04},{at + 1}" for at in range(20)]
DAILY = (20, "2024-03-21", [20])
MONTHLY = (30, "2023-07-01", [6])
YEARLY = (19, "2024-01-01", [23])
MONTH_NAMES = {
    "German": "Jan. Feb. März Apr. Mai Juni Juli Aug. Sept. Okt. Nov. Dez.",
    "French": "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
    "Spanish": "Enero Febrero Marzo Abril Mayo Junio Julio Agosto Septiembre Octubre Noviembre Diciembre",
    "Italian": "gen feb mar apr mag giu lug ago set ott nov dic",
    "Portuguese": "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "Dutch": "januari februari maart april mei juni juli augustus september oktober november december",
}


def joined(cells, mark=","):
    return mark.join(map(str, cells))


def text(lines):
    return "\n".join(lines) + "\n"


def summary(panel):
    return panel.rows, panel.clock.label(panel.rows), panel.target[-1].tolist()


def once(month):
    return month.year if month.month == 1 else ""


CASES = {
    "a total first": (["Tag,Aufrufe", "Gesamt,210", *ROWS], DAILY),
    "a total first, with its label last": (["Date,Views", ",210,Grand total", *ROWS], DAILY),
    "a total last, without a label": (["Day Index,Users", *ROWS, ",210"], DAILY),
    "a total above years": (["Year,y", "Total,266", *(f"{y},{y - 2000}" for y in YEARS)], YEARLY),
    "subtotals": (["date,y", *ROWS[:10], "Week 1 Total,55", *ROWS[10:], "Week 2 Total,155", "Grand Total,210"], DAILY),
    "subtotals of shops": (
        ["shop,date,y", *(f"a,{r}" for r in ROWS), "a Total,,210", *(f"b,{r}" for r in ROWS), "b Total,,210"],
        (20, "2024-03-21", [20, 20]),
    ),
    "statistics last": (["date,y", *ROWS, "", "Min,1", "Max,20", "Mean 1991-2020,10.5", "Std dev,5.9"], DAILY),
    "a year's mean among months": (
        ["Jahr;Monat;y", *(f"{d.year};{d:%B};{d.month}" + f"\n{d.year};Jahr;6,5" * (d.month == 12) for d in MONTHS)],
        MONTHLY,
    ),
    "footnotes with separators": (
        ["date,y", *ROWS, "", "1,Provisional", "Source: Office, Table 4, 2023", "* late, or lost, or both"],
        DAILY,
    ),
    "footnotes below years": (
        ["Year,y", *(f"{y},{y - 2000}" for y in YEARS), "", "Footnotes", "1,Revised in May", "Base,2015 prices"],
        YEARLY,
    ),
    "a wide footnote far down": (
        ["step,y", *(f"{at},{at}" for at in range(300)), "Notes: a, b, c, d"],
        (300, "300", [299]),
    ),
    "comments above, among and below": (
        ["# made by x, y", "# lat,52.1", "date,y", *ROWS[:9], "# new sensor, same place", *ROWS[9:], "# end"],
        DAILY,
    ),
    "hundreds of comments": ([*(f"# remark {at}; see above" for at in range(450)), "date,y", *ROWS], DAILY),
    "a comment with an open quote": (['# sizes, "large and small', "date,y", *ROWS], DAILY),
    "comments in percent signs": (
        [
            "% Mean anomaly",
            "% ",
            "% Year, Month, Anomaly",
            "",
            *(f" {d.year}  {d.month:2}  {d.month}.0" for d in MONTHS),
        ],
        MONTHLY,
    ),
    "names and units in comments": (
        ["#YYYY MM DD WSPD", "#yr mo dy m/s", *(f"{d:%Y %m %d} {d.day}.0" for d in DAYS)],
        DAILY,
    ),
    "a row number called #": (["#,date,y", *(f"{at + 1},{row}" for at, row in enumerate(ROWS))], DAILY),
    "ids that start with #": (
        ["order,date,y", *(f"{name},{row}" for name in ("#1", "# 2") for row in ROWS)],
        (20, "2024-03-21", [20, 20]),
    ),
    "a series whose name starts with #": (
        [f"metric,{joined(YEARS)}", f"# of orders,{joined(range(19))}", f"% margin,{joined(range(1, 20))}"],
        (19, "2024-01-01", [18, 19]),
    ),
    "a table of details above": (
        ["latitude,longitude,elevation,timezone", "52.5,13.4,38.0,GMT", "", "time,temperature (°C)", *ROWS],
        DAILY,
    ),
    "a list of details above years": (
        ["Station,Hill", "Lat,52.1", "Lon,13.4", "Height,50", "", "Year,y", *(f"{y},{y - 2000}" for y in YEARS)],
        YEARLY,
    ),
    "details between marks": (
        ["-BEGIN HEADER-", "Dates: 03/01/2024 to 03/20/2024", "-END HEADER-", "YEAR,MO,DY,T2M"]
        + [f"{d.year},{d.month},{d.day},{d.day}" for d in DAYS],
        DAILY,
    ),
    "undated tables around it": (
        ["Country,Users", "NL,5", "BE,6", "", "Date,Users", *ROWS, "", "Page,Views,Users,Events", "Home,1,2,3"],
        DAILY,
    ),
    "files put end to end": (["date,y", *ROWS[:8], "date,y", *ROWS[8:15], "", "date,y", *ROWS[15:]], DAILY),
    "an empty line after each": ([f"{line}\n" for line in ("date,y", *ROWS)], DAILY),
    "days from a range above": (["# ------", "# 20240301-20240320", "# ------", "", "Nth day,Users", *COUNTED], DAILY),
    "weeks from a start": (["# Start date: 20240303", "Nth week,Users", *COUNTED], (20, "2024-07-21", [20])),
    "months from a start": (["# Start date: 20210115", "Nth month,Users", *COUNTED], (20, "2022-09-01", [20])),
    "days from no start": (["Nth day,Users", *COUNTED], (20, "20", [20])),
    "a year once, before month numbers": (
        ["Year,Month,y", *(f"{once(d)},{d.month},{d.month}" for d in MONTHS)],
        MONTHLY,
    ),
    "a year once, before quarters": (
        [";;Index", *(f"{once(d)};{d.quarter}. Quartal;{d.quarter}" for d in MONTHS[::3])],
        (10, "2023-07-01", [2]),
    ),
    "a year once, in the months' column": (["Period,y", *(f"{once(d)} {d:%b},{d.month}" for d in MONTHS)], MONTHLY),
    "a year once, newest first": (
        [
            "Year,Month,y",
            *(f"{d.year if d.month == 12 or d == MONTHS[-1] else ''},{d:%b},{d.month}" for d in MONTHS[::-1]),
        ],
        MONTHLY,
    ),
    "a year once, above quarters": (
        [
            ",2021,,,,2022,,,",
            "Region," + joined(["Q1", "Q2", "Q3", "Q4"] * 2),
            *(f"{n},{joined(range(8))}" for n in "ABC"),
        ],
        (8, "2023-01-01", [7, 7, 7]),
    ),
    "a year once, above months": (
        ["Prices", f",{joined(map(once, MONTHS))}", f",{joined(MONTHS.strftime('%b'))}"]
        + [f"{name},{joined(MONTHS.month)}" for name in "AB"],
        (30, "2023-07-01", [6, 6]),
    ),
    "years as headings": (
        ["Month,y", *(f"{d.year},\n" * (d.month == 1) + f"{d:%B},{d.month}" for d in MONTHS)],
        MONTHLY,
    ),
    "a shop once": (
        ["shop,date,y", *(f"{name * (row == ROWS[0])},{row}" for name in "ab" for row in ROWS)],
        (20, "2024-03-21", [20, 20]),
    ),
    "a holiday's name in the first row": (
        ["holiday,date,y", *(f"{'Opening' * (row == ROWS[0])},{row}" for row in ROWS)],
        DAILY,
    ),
    "a tag beside year and month": (
        ["Year,Month,Tag,y", *(f"{d.year},{d.month},x,{d.month}" for d in MONTHS)],
        MONTHLY,
    ),
    "products called like months": (
        ["date,item,y", *(f"{d:%F},{item},{d.day}" for d in DAYS for item in ("Set 10", "Gen 12"))],
        (20, "2024-03-21", [20, 20]),
    ),
    "screens called like thousands": (
        ["date,screen,sold", *(f"{d:%F},{item},{d.day}" for d in DAYS for item in ("4K", "8K"))],
        (20, "2024-03-21", [20, 20]),
    ),
    "flags beside periods across": (
        ["Updated:,18/03/2024", "", "TIME," + joined(f"{d:%Y-%m}," for d in MONTHS), "GEO (Labels)"]
        + [f"{name},{joined(f'{d.month},p' for d in MONTHS)}" for name in "AB"]
        + ["", "Special value", ":,not available"],
        (30, "2023-07-01", [6, 6]),
    ),
    "details with figures below the names": (
        [
            "Label,Index",
            "Id,001759970",
            "Updated,15/07/2023 08:45",
            "Period,",
            *(f"{d:%Y-%m},{d.month}" for d in MONTHS),
        ],
        MONTHLY,
    ),
    "a remark beside no time": (["date,y", *ROWS, ",General: the bank sets these rates, see there."], DAILY),
    "widths and types below the names": (
        ["site\tdate\ty", "5s\t20d\t14n", *(f"x\t{d:%F}\t{d.day}" for d in DAYS)],
        DAILY,
    ),
    "a list of stations above": (
        ["Name,Lat,From", "A,52.1,1950-01-01", "B,52.2,1960-01-01", "", "date,y", *ROWS],
        DAILY,
    ),
    "totals with a dash for their day": (["ad,day,y", *(f"a,{row}" for row in ROWS), "Total: Account, --,210"], DAILY),
    "months without a name or a mark": ([",y", *(f"{d:%Y%m},{d.month}" for d in MONTHS)], MONTHLY),
    "a span of years in place of names": (
        [
            " 2005 2023",
            *(f" {y}" + joined((f"{m:7.2f}" for m in range(12)), "") for y in YEARS),
            " -99.99",
            " An index",
        ],
        (228, "2024-01-01", [11]),
    ),
    "months down, with their total": (
        [f"Month,{joined(YEARS)}", *(f"{d:%b},{joined([d.month] * 19)}" for d in MONTHS[:12]), f"Annual{',78' * 19}"],
        (228, "2024-01-01", [12]),
    ),
    "quarters in German": (
        ["Zeit;y", *(f"{d.quarter}. Quartal {d.year};2" for d in MONTHS[::3])],
        (10, "2023-07-01", [2]),
    ),
    "quarters in Spanish": (["Periodo;y", *(f"{d.year}T{d.quarter};2" for d in MONTHS[::3])], (10, "2023-07-01", [2])),
    "weeks called KW": (["Jahr;KW;y", *(f"2023;{week};1" for week in range(1, 53))], (52, "2024-01-01", [1])),
    "kilowatts for each year": (["Year,kW", *(f"{y},{y - 2000}" for y in YEARS)], YEARLY),
    "billions for each year across": (
        [f"Item,{joined(YEARS)}", *(f"{name},{joined(f'{at}.5B' for at in range(19))}" for name in ("Sales", "Costs"))],
        (19, "2024-01-01", [18.5e9, 18.5e9]),
    ),
    "an overall index last": (
        [f"Group,{joined(YEARS)}", *(f"{name},{joined(range(100, 119))}" for name in ("Brot", "Milch", "Insgesamt"))],
        (19, "2024-01-01", [118] * 3),
    ),
    "a last series without values": (
        [f"Country,Code,{joined(YEARS)}", f"Peru,PE,{joined(range(19))}", f"Chad,TD,{joined(range(19))}", "Zed,ZD"],
        (19, "2024-01-01", [18, 18, np.nan]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_table_is_found(read, case):
    lines, expected = CASES[case]
    np.testing.assert_equal(summary(read(text(lines))), expected)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["date,y", *ROWS, "", "soon,21"], "'soon' in line 23"),
        (["date,y", *ROWS, ",21"], "line 22"),
        (["date,y", *ROWS[:9], "", "closed,holiday", *ROWS[9:]], "line 12"),
        (["date,y", *ROWS, "2024-03-2x,"], "line 22"),
        (["date,y", *(f"{row},5" for row in ROWS)], "more values in line 2"),
        (["date,y,z", *(f"{row},234.5,0.5" for row in ROWS)], "more values in line 2"),
        (["date,y", *(f"{at + 1},{row}.5" for at, row in enumerate(ROWS))], "more values in line 2"),
        (["date,who,y", *(f"{d:%F},Smith, Ann,1.5" for d in DAYS)], "more values in line 2"),
        (["Year,Month,y", *(f"{2021 if d == MONTHS[0] else ''},{d:%b},1" for d in MONTHS)], "line 3"),
        (["date,y", *ROWS, "2024-03-21,12B"], "'12B' in line 22"),
        (["date,y", *(f"{row}m" for row in ROWS)], "'1m' in line 2"),
    ],
)
def test_a_faulty_row_is_never_passed_over(read, lines, cause):
    with pytest.raises(UserError, match=cause):
        read(text(lines))


@pytest.mark.parametrize("language", MONTH_NAMES)
@pytest.mark.parametrize(
    "form", ["{year};{name}", "{name} {year}", "{name}-{short}", "1 {name} {year}", "{year} {name}"]
)
def test_months_in_other_languages(read, language, form):
    names = MONTH_NAMES[language].split()
    times = [form.format(year=d.year, short=d.year % 100, name=names[d.month - 1]) for d in MONTHS]
    header = "a;b;y" if ";" in form else "a;y"
    assert summary(read(text([header, *map("{};{}".format, times, MONTHS.month)]))) == MONTHLY


def test_tables_for_each_shop_are_asked_about(read):
    content = text(["North", "date,y", *ROWS, "", "South", "date,y", *ROWS[:-1], "2024-03-20,7"])
    with pytest.raises(UserError, match=r"(?s)1 \(line 2: North\), 2 \(line 25: South\).*data.table=2"):
        read(content)
    assert summary(read(content, table=1)) == summary(read(content, header=2)) == DAILY
    assert read(content, table=2).target[-1] == read(content, header=25).target[-1] == 7


def test_tables_with_years_across_are_told_apart(read):
    table = [f"Age,{joined(YEARS)}", f"young,{joined(range(19))}", f"old,{joined(range(19))}"]
    content = text(["Men", *table, "", "Women", *table])
    with pytest.raises(UserError, match="several tables"):
        read(content)
    assert read(content, table=2).ids == ("young", "old")


def test_the_target_chooses_among_tables(read):
    content = text(["date,users", *ROWS[:10], "", "date,orders", *ROWS])
    with pytest.raises(UserError, match="several tables"):
        read(content)
    panel = read(content, target="orders")
    assert summary(panel) == DAILY and isinstance(panel.warnings[0], OtherTablesIgnored)


def test_a_fault_in_a_joined_table_names_its_own_line(read):
    with pytest.raises(UserError, match="line 43"):
        read(text(["date,users", *ROWS, "", "date,orders", *ROWS[:-1], "2024-03-20,about 5"]))


def test_a_sheet_of_a_workbook_may_hold_several_tables(tmp_path):
    lines = ["Report", "", "Country,Users", "NL,5", "BE,6", "", "Date,Users", "Total,210", *ROWS, "", "Source: us"]
    pd.DataFrame([line.split(",") for line in lines]).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    assert summary(Table(path=str(tmp_path / "a.xlsx")).load()) == DAILY


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("950|1.2K|3.4M|-1.5B|2.1T", [950, 1200, 3.4e6, -1.5e9, 2.1e12]),
        ("$850k|$1.2m|($1.1bn)", [850e3, 1.2e6, -1.1e9]),
        ("1,2 Mio.|850 Tsd.|1,5 Mrd.", [1.2e6, 850e3, 1.5e9]),
    ],
)
def test_suffixes_scale_their_numbers(read, cells, expected):
    panel = read(text(["ds;y", *(f"{at};{cell}" for at, cell in enumerate(cells.split("|")))]))
    assert (panel.target[:, 0].tolist(), panel.warnings) == (expected, ())


def test_one_suffix_on_all_values_may_be_a_unit(read):
    assert isinstance(read(text(["date,y", *(f"{row}K" for row in ROWS)])).warnings[0], SuffixesScaled)


@pytest.mark.parametrize("dash", ["-", "\u2013", "\u2014", "--", "$ -"])
def test_a_dash_is_what_its_key_says(read, dash):
    content = f"ds;y\n1;-4\n2;{dash}\n3;5\n"
    with pytest.raises(UserError, match=r"data\.dash=zero"):
        read(content)
    assert read(content, dash="zero").target[1] == 0
    assert np.isnan([read(content, dash="missing").target[1], read(content, missing=dash).target[1]]).all()


@pytest.fixture
def shops():
    values = np.random.default_rng(0).normal(100, 20, (20, 4))
    return pd.DataFrame(values, pd.Index(DAYS, name="date"), list("abcd"))


@pytest.mark.parametrize("name", ["Total", "Grand Total", "All shops", "total_sales", "Insgesamt"])
@pytest.mark.parametrize("layout", ["wide", "rows", "long"])
def test_a_total_is_no_further_shop(read, shops, name, layout):
    table = pd.concat([shops.sum(axis=1).rename(name), shops], axis=1).round(1)
    table.iloc[3, 2] = np.nan
    forms = {"wide": table, "rows": table.T.rename_axis("shop"), "long": table.rename_axis(columns="shop").stack()}
    panel = read(forms[layout].reset_index(), hierarchy=[])
    assert panel.ids == tuple("abcd") and any(isinstance(note, SumsLeftOut) for note in panel.notes)


def test_subtotals_are_no_further_shops(read, shops):
    shops.insert(2, "North total", shops.a + shops.b)
    table = shops.assign(**{"South total": shops.c + shops.d, "Total": shops[list("abcd")].sum(axis=1)})
    assert read(table.reset_index()).ids == tuple("abcd")


def test_any_other_total_is_data(read, shops):
    table = shops.assign(Total=shops.sum(axis=1)).reset_index()
    assert read(table, target="Total").ids == read(table[["date", "Total"]]).ids == ("Total",)
    assert read(table.drop(columns="d")).ids[-1] == read(table.assign(Total=table.Total + 1)).ids[-1] == "Total"
    assert read(table.rename(columns={"Total": "e"})).series == read(table.melt("date")).series == 5
