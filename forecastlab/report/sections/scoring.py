"""What is said of a delivered forecast once its steps have happened."""

import math

from forecastlab.messages.base import counted
from forecastlab.report.formats.sheets import Section, ShownTable
from forecastlab.report.wording.words import amount, listed, percent, time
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
    rows, overall, promise = scored.rows, scored.overall, scored.promise
    first, last, levels = time(rows["ds"].min()), time(rows["ds"].max()), promise.task.quantiles
    usual = "" if math.isnan(scored.ratio) else f", and by {amount(overall['backtest_mae'])} in the tests on past dates"
    sentences = [
        f"The forecast by {promise.model} is scored on {counted(len(rows), 'value')} of {len(scored.series):,} series, "
        + (f"at {first}." if first == last else f"from {first} to {last}."),
        f"It missed a value by {amount(overall['mae'])} on average{usual}.",
        f"The simple rule {promise.baseline_name} missed by {amount(overall['baseline_mae'])}.",
    ]
    if len(levels) > 1:
        held = percent(overall["coverage"])
        sentences.append(f"Its {100 * (levels[-1] - levels[0]):g}% range held {held} of the values.")
    return [*sentences, f"{_ADVICE[scored.advice]}: {_reason(scored)}"]


def score_section(scored: ScoredForecast, file: str) -> Section:
    rows = [
        {"Series": str(row["unique_id"]), "Average miss": amount(row["mae"])}
        | {"On past dates": amount(row["backtest_mae"]), "Simple rule's miss": amount(row["baseline_mae"])}
        | {"Too high by": amount(row["bias"], "+"), "Inside the range": percent(row["coverage"])}
        for row in scored.series.head(_SHOWN).to_dict("records")
    ]
    shown = ShownTable("The series that missed most, for their usual error", rows, f"{file} has every series.")
    return Section("last-forecast", "How the last forecast did", score_sentences(scored), [shown])


def _bias(scored: ScoredForecast) -> str:
    """Where all values were zero, there is no share."""
    bias, share = scored.overall["bias"], scored.relative_bias
    size = percent(abs(share)) if math.isfinite(share) else amount(abs(bias) * len(scored.rows))
    return f"{size} too {'high' if bias > 0 else 'low'}" if bias else "exact"


def _reason(scored: ScoredForecast) -> str:
    wrong, bias = scored.series["unique_id"][scored.series["went_wrong"]], f"in total it was {_bias(scored)}"
    named = f" {len(wrong):,} series ({listed(map(str, wrong))}) missed by far more than usual." if len(wrong) else ""
    return {
        "keep": f"{bias}, and its errors are of the usual size.",
        "check series": f"{bias}, and most errors are of the usual size.{named}",
        "check bias": f"{bias}. That also happened on past dates, so fit again only if it lasts.{named}",
        "fit again": f"{bias}, and its errors are beyond what the past dates and chance explain.{named}",
        "no promise": f"{bias}, and the data was too short to learn what error is usual.",
    }[scored.advice]
