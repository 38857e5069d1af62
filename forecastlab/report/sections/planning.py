"""What a page says of a what-if, running totals, totals, launches and covariates."""

from collections.abc import Iterable

import pandas as pd

from forecastlab.data.outlook.forecast_table import quantile_column
from forecastlab.data.task import Task
from forecastlab.messages.base import Message, counted
from forecastlab.messages.planning import CovariatesNotMeasured, NotReconciled, Reconciled, RunningTotalsHeld
from forecastlab.report.formats.sheets import Rows, Section, ShownTable
from forecastlab.report.wording.words import BLANK, amount, metric_name, number, percent, time
from forecastlab.runs.delivered import Delivered

_SHOWN = 12
_NO_PROOF = (
    "This is no proof of cause: a price or a promotion may only go together with what moved demand, "
    "such as a season or a display."
)


def plan_sections(delivered: Delivered, task: Task, notes: Iterable[Message]) -> list[Section]:
    def said(kind: type[Message]) -> list[str]:
        return [str(note) for note in notes if isinstance(note, kind)][:1]

    sections = []
    if delivered.what_if is not None:
        sections.append(_what_if(delivered.what_if))
    if delivered.cumulative is not None:
        sections.append(_running_totals(delivered.cumulative, task, said(RunningTotalsHeld)))
    if delivered.totals is not None and delivered.levels is not None:
        sections.append(_totals(delivered.totals, delivered.levels, task, said(Reconciled) + said(NotReconciled)))
    if "launch" in delivered.forecast.select_dtypes(bool):
        sections.append(_launches(delivered.forecast, task))
    if delivered.covariates is not None:
        sections.append(_covariates(delivered.covariates))
    elif skipped := said(CovariatesNotMeasured):
        sections.append(Section("covariates", "What each covariate added", skipped, []))
    return sections


def forecast_rows(table: pd.DataFrame, task: Task, time_heading: str = "Time", name_heading: str = "Series") -> Rows:
    """With up to five of the quantiles."""
    levels = task.quantiles
    if len(levels) > 5:
        levels = (levels[0], levels[len(levels) // 2], levels[-1])
    columns = {"Expected": "mean"} | {f"{100 * level:g}%": quantile_column(level) for level in levels}
    return [
        {name_heading: str(row["unique_id"]), time_heading: time(row["ds"])}
        | {heading: amount(row[column]) for heading, column in columns.items()}
        for row in table.head(_SHOWN).to_dict("records")
    ]


def what_if_sentence(table: pd.DataFrame) -> str:
    moved = table[table["change"] != 0]
    base, mean = table["base"].sum(), table["mean"].sum()
    share = f" ({percent(mean / base - 1, '+')})" if base > 0 else ""
    return (
        f"The other values change the forecast of {moved['unique_id'].nunique():,} series. Over all series and steps, "
        f"it goes from {amount(base)} to {amount(mean)}{share}."
    )


def _what_if(table: pd.DataFrame) -> Section:
    sums = table.groupby("unique_id")[["base", "mean", "change"]].sum()
    sums = sums[sums["change"] != 0].sort_values("change", key=abs, ascending=False)
    rows = [
        {"Series": str(series), "Base": amount(base), "What if": amount(mean), "Change": amount(change, "+")}
        | {"In percent": percent(change / base, "+") if base > 0 else BLANK}
        for series, base, mean, change in sums.head(_SHOWN).itertuples()
    ]
    shown = ShownTable("The series that change most, over the whole horizon", rows, "what_if.csv has every step.")
    return Section("what-if", "What if", [what_if_sentence(table), _NO_PROOF], [shown])


def _running_totals(table: pd.DataFrame, task: Task, held: list[str]) -> Section:
    last = table.drop_duplicates("unique_id", keep="last").sort_values("mean", ascending=False)
    meaning = (
        "Demand from the first step through a later one. A column such as 90% is the stock that lasts through that "
        "step nine times in ten. It is not the sum of each step's 90%, since high and low steps partly cancel."
    )
    note = "cumulative.csv has every series and step."
    shown = ShownTable("The largest series, over the whole horizon", forecast_rows(last, task, "Through"), note)
    return Section("running-totals", "Running totals", [meaning, *held], [shown])


def _totals(totals: pd.DataFrame, levels: pd.DataFrame, task: Task, reconciled: list[str]) -> Section:
    columns = list(totals.columns[1 : totals.columns.get_loc("ds")])
    first = totals.drop_duplicates(["level", *columns]).head(_SHOWN)
    names = [" / ".join(filter(None, labels)) or "All series" for _, *labels in first[["level", *columns]].to_numpy()]
    rows = forecast_rows(first.assign(unique_id=names), task, name_heading="Total")
    scores = [
        {"Level": row.level, "Totals": f"{row.totals:,}", "MAE": amount(row.mae), "RMSE": amount(row.rmse)}
        | {"Miss in percent": percent(row.wape / 100), "Bias": amount(row.bias, "+")}
        | {"Inside the interval": percent(row.coverage), "MAE of the plain sum": amount(row.summed_mae)}
        for row in levels[levels["cells"] > 0].itertuples()
    ]
    meaning = "Every level adds up. A total's interval allows for its series rising and falling together."
    tables = [
        ShownTable("The first step", rows, "totals.csv has every total and step."),
        ShownTable("Each level on test", scores, "Bias is the forecast minus the value. levels.csv has these scores."),
    ]
    return Section("totals", "Totals", [meaning, *reconciled], tables)


def _launches(forecast: pd.DataFrame, task: Task) -> Section:
    first = forecast[forecast["launch"]].drop_duplicates("unique_id")
    meaning = (
        f"The forecast has {counted(len(first), 'new item')} with no history, marked in the column launch. Each is "
        "forecast from the series with like static values. No backtest covers that, and the interval is wide."
    )
    return Section("launches", "Launches", [meaning], [ShownTable("The first step", forecast_rows(first, task))])


def _covariates(table: pd.DataFrame) -> Section:
    name = metric_name(table["metric"].iloc[0])
    rows = [
        {"Covariate": row.covariate, f"{name} with it": number(row.error), f"{name} without": number(row.error_without)}
        | {"Error saved": percent(row.gain, "+") if row.used else "ignored"}
        for row in table.itertuples()
    ]
    meaning = (
        "The winner forecast a sample of the test period again, with one covariate at a time held at its usual value. "
        "Covariates that go together share their credit unevenly."
    )
    return Section("covariates", "What each covariate added", [meaning, _NO_PROOF], [ShownTable("", rows)])
