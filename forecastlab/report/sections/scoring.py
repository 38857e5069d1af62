"""What is said of a delivered forecast once its steps have happened."""

import math

from forecastlab.data.hierarchy import summable_levels
from forecastlab.data.outlook.conform import with_launch_series
from forecastlab.messages.base import counted
from forecastlab.report.formats.sheets import Section, ShownTable
from forecastlab.report.wording.plain import step_name, total_names
from forecastlab.report.wording.words import BLANK, amount, listed, natural_order, percent, time
from forecastlab.runs.decisions import ScoredForecast

_SHOWN = 10
_ADVICE = {
    "keep": "No need to fit again",
    "check series": "Check some series",
    "check bias": "Check for a cause",
    "fit again": "Fit again",
    "no promise": "Fit again once the data is longer",
}


def score_title(scored: ScoredForecast) -> str:
    return f"{_ADVICE[scored.advice]}: in total, the forecast was {_bias(scored)}"


def score_sentences(scored: ScoredForecast) -> list[str]:
    rows, tested, promise = scored.rows, scored.tested, scored.promise
    first, last, levels = time(rows["ds"].min()), time(rows["ds"].max()), promise.task.quantiles
    sentences = [
        f"The forecast by {promise.model} is scored on {counted(len(rows), 'value')} of {len(scored.series):,} series, "
        + (f"at {first}." if first == last else f"from {first} to {last}.")
    ]
    if len(levels) > 1:
        held = percent(scored.overall["coverage"])
        sentences.append(f"Its {100 * (levels[-1] - levels[0]):g}% range held {held} of the values.")
    has_backtest = not math.isnan(scored.ratio)
    new = int(scored.series["backtest_mae"].isna().sum()) if has_backtest else 0
    lead = f"Without {new:,} new series, the" if new else "The"
    usual = f", where {amount(tested['backtest_mae'])} is usual" if has_backtest else ""
    sentences += [
        f"{lead} average miss per series and {step_name(promise.end.clock)} was {amount(tested['mae'])}{usual}.",
        f"For the simple rule {promise.baseline_name} it was {amount(tested['baseline_mae'])}.",
    ]
    return [*sentences, f"{_ADVICE[scored.advice]}: {_reason(scored)}"]


def score_section(scored: ScoredForecast, file: str) -> Section:
    rows = [
        {"Series": str(row["unique_id"]), "Average miss": amount(row["mae"])}
        | {"Usual miss": amount(row["backtest_mae"]), "Simple rule's miss": amount(row["baseline_mae"])}
        | {"Too high (+) or low": amount(row["bias"], "+"), "Inside the range": percent(row["coverage"])}
        for row in scored.series.head(_SHOWN).to_dict("records")
    ]
    note = f"{median_note(scored)} {file} has every series.".strip()
    shown = ShownTable("The series that missed most, for their usual error", rows, note)
    return Section("last-forecast", "How the last forecast did", score_sentences(scored), [shown])


def median_note(scored: ScoredForecast) -> str:
    text = "A series' miss is measured from its median forecast. Totals and bias use the expected value."
    return text if scored.promise.by_median else ""


def totals_section(scored: ScoredForecast) -> Section:
    panel = with_launch_series(scored.promise.end)
    by_series = scored.rows.groupby("unique_id")[["mean", "y"]].sum().reindex(panel.ids, fill_value=0).to_numpy()
    rows = []
    for level in summable_levels(panel):
        own = [
            {"Total": name, "Forecast": amount(forecast), "What happened": amount(actual)}
            | {"Too high (+) or low": percent((forecast - actual) / abs(actual), "+") if actual else BLANK}
            for name, (forecast, actual) in zip(total_names(level), level.sum(by_series.T).T, strict=True)
        ]
        rows += sorted(own, key=lambda row: natural_order(row["Total"]))
    return Section("totals", "Totals, on the dates that were scored", [], [ShownTable("", rows)])


def _bias(scored: ScoredForecast) -> str:
    """Where all values were zero, there is no share."""
    bias, share = scored.overall["bias"], scored.relative_bias
    size = percent(abs(share)) if math.isfinite(share) else amount(abs(bias) * len(scored.rows))
    return f"{size} too {'high' if bias > 0 else 'low'}" if bias else "exact"


def _reason(scored: ScoredForecast) -> str:
    wrong, bias = scored.series["unique_id"][scored.series["went_wrong"]], f"the total was {_bias(scored)}"
    named = f" {len(wrong):,} series ({listed(map(str, wrong))}) missed by far more than usual." if len(wrong) else ""
    return {
        "keep": f"{bias}. The errors are of the usual size.",
        "check series": f"{bias}. Most errors are of the usual size.{named}",
        "check bias": f"{bias}. Totals this far off also occurred on past dates, so fit again only if it lasts.{named}",
        "fit again": f"{bias}. The errors are beyond what the past dates and chance explain.{named}",
        "no promise": f"{bias}. The data was too short to learn what error is usual.",
    }[scored.advice]
