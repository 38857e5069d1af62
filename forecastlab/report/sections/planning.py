"""What a page or a notebook says of running totals, totals, launches and covariates."""

from collections.abc import Iterable

import pandas as pd

from forecastlab.data.outlook.forecast_table import quantile_column
from forecastlab.data.task import Task
from forecastlab.messages.base import Message, counted
from forecastlab.messages.planning import CovariatesNotMeasured, NotReconciled, Reconciled, RunningTotalsHeld
from forecastlab.report.formats.sheets import Rows, Section, ShownTable
from forecastlab.report.wording.words import (
    amount,
    meaning,
    metric_name,
    natural_order,
    number,
    percent,
    time,
    total_name,
)
from forecastlab.runs.delivered import Delivered

_SHOWN = 14
NO_PROOF = (
    "This is no proof of cause: a price or a promotion may only go together with what moved demand, "
    "such as a season or a display."
)


def plan_sections(delivered: Delivered, task: Task, notes: Iterable[Message], on_page: bool = False) -> list[Section]:
    """A page shows running totals and launches with each series, and needs no section for them."""

    def said(*kinds: type[Message]) -> list[str]:
        return [str(note) for note in notes if isinstance(note, kinds)][:1]

    sections = []
    if delivered.cumulative is not None and not on_page:
        sections.append(_running_totals(delivered.cumulative, task, said(RunningTotalsHeld)))
    if delivered.levels is not None:
        sections.append(_totals(delivered, delivered.levels, task, said(Reconciled, NotReconciled)))
    if "launch" in delivered.forecast.select_dtypes(bool) and not on_page:
        sections.append(_launches(delivered.forecast, task))
    if delivered.covariates is not None:
        sections.append(_covariates(delivered.covariates))
    elif skipped := said(CovariatesNotMeasured):
        sections.append(Section("covariates", "How much each extra column helped", skipped, []))
    return sections


def forecast_rows(table: pd.DataFrame, task: Task, time_heading: str = "Date") -> Rows:
    return [
        {"Series": str(row["unique_id"]), time_heading: time(row["ds"])} | _with_range(row, task)
        for row in table.head(_SHOWN).to_dict("records")
    ]


def _with_range(row: dict[str, float], task: Task) -> dict[str, str]:
    cells, levels = {"Forecast": amount(row["mean"])}, task.quantiles
    if len(levels) > 1 and quantile_column(levels[0]) in row:
        low, high = (amount(row[quantile_column(level)]) for level in (levels[0], levels[-1]))
        cells[f"{100 * (levels[-1] - levels[0]):g}% range"] = f"{low} to {high}"
    return cells


def _running_totals(table: pd.DataFrame, task: Task, held: list[str]) -> Section:
    last = table.drop_duplicates("unique_id", keep="last").sort_values("mean", ascending=False)
    sentence = (
        "The range of a total is narrower than the ranges of its dates added up, since highs and lows partly cancel."
    )
    shown = ShownTable(
        "The largest series", forecast_rows(last, task, "Through"), "cumulative.csv has every series and date."
    )
    return Section("running-totals", "Running totals", [sentence, *held], [shown])


def _totals(delivered: Delivered, levels: pd.DataFrame, task: Task, reconciled: list[str]) -> Section:
    assert delivered.totals is not None
    keys = list(delivered.totals.columns[: delivered.totals.columns.get_loc("ds")])
    if delivered.cumulative_totals is not None:
        summed = delivered.cumulative_totals.drop_duplicates(keys, keep="last")
    else:
        summed = delivered.totals.groupby(keys, sort=False, as_index=False)["mean"].sum()
    tables: list[ShownTable] = []
    for level, own in summed.groupby("level", sort=False):
        rows = [
            {"Total": total_name(row[key] for key in keys[1:])} | _with_range(row, task)
            for row in own.to_dict("records")
        ]
        rows.sort(key=lambda row: natural_order(row["Total"]))
        tables.append(ShownTable(f"By {level}" if tables else "", rows))
    scores = [
        {"Level": row.level, "Average miss": amount(row.mae), "In percent": percent(row.wape / 100)}
        | {"Too high (+) or low": amount(row.bias, "+"), "Inside the range": percent(row.coverage)}
        for row in levels[levels["cells"] > 0].itertuples()
    ]
    tables.append(
        ShownTable("How each level did on past dates, for one date at a time", scores, "levels.csv has more.")
    )
    first, last = (time(stamp) for stamp in delivered.totals["ds"].iloc[[0, -1]])
    sentence = f"Each total from {first} to {last}. Its range allows for its series rising and falling together."
    return Section("totals", "Totals", [sentence, *reconciled], tables)


def _launches(forecast: pd.DataFrame, task: Task) -> Section:
    first = forecast[forecast["launch"]].drop_duplicates("unique_id")
    sentence = (
        f"The forecast has {counted(len(first), 'new item')} with no history, marked in the column launch. Each is "
        "forecast from the series that are like it. That cannot be tested on past dates, and the range is wide."
    )
    return Section(
        "launches", "Launches", [sentence], [ShownTable("Each one's first date", forecast_rows(first, task))]
    )


def _covariates(table: pd.DataFrame) -> Section:
    metric = table["metric"].iloc[0]
    rows = [
        {"Column": row.covariate, "Error with it": number(row.error), "Error without": number(row.error_without)}
        | {"Error saved": percent(row.gain, "+") if row.used else "ignored"}
        for row in table.itertuples()
    ]
    sentence = (
        "Some past dates were forecast again, with one column at a time held at its average. "
        "Columns that go together share their credit unevenly."
    )
    shown = ShownTable("", rows, f"The error is {metric_name(metric)}, the {meaning(metric)}.")
    return Section("covariates", "How much each extra column helped", [sentence, NO_PROOF], [shown])
