"""What is said of a delivered forecast once its steps have happened."""

import math

from forecastlab.messages.base import counted
from forecastlab.report.formats.sheets import Section, ShownTable
from forecastlab.report.wording.words import amount, listed, percent, time
from forecastlab.runs.decisions import ScoredForecast

_SHOWN = 10


def score_sentences(scored: ScoredForecast) -> list[str]:
    rows, overall, levels = scored.rows, scored.overall, scored.levels
    first, last = time(rows["ds"].min()), time(rows["ds"].max())
    promised = "" if math.isnan(scored.ratio) else f", where the backtest promised {amount(overall['backtest_mae'])}"
    sentences = [
        f"The forecast by {scored.model} is scored on {counted(len(rows), 'value')} of {len(scored.series):,} series, "
        + (f"at {first}." if first == last else f"from {first} to {last}."),
        f"Its MAE is {amount(overall['mae'])}{promised}; seasonal_naive's is {amount(overall['baseline_mae'])}.",
        f"Its bias, the forecast minus the value, is {amount(overall['bias'], '+')}.",
    ]
    if len(levels) > 1:
        usual = overall["backtest_coverage"]
        sentences.append(
            f"Its {100 * (levels[-1] - levels[0]):g}% interval held {percent(overall['coverage'])} of the values"
            + ("." if math.isnan(usual) else f", and {percent(usual)} in the backtest.")
        )
    wrong = scored.series["unique_id"][scored.series["went_wrong"]]
    named = f"{len(wrong):,} series ({listed(map(str, wrong))}) missed by far more than in the backtest"
    advice = {
        "keep": "No need to fit again: the error is within what the backtest and chance allow.",
        "check series": f"No need to fit again, but {named}: look for a cause, such as a stock-out or a promotion.",
        "fit again": "Fit again: the error is above the backtest's by more than chance explains"
        + (f", and {named}." if len(wrong) else "."),
        "no promise": "Fit again once the data is long enough for a backtest: this forecast had none to be held to.",
    }
    return [*sentences, advice[scored.advice]]


def score_section(scored: ScoredForecast, file: str) -> Section:
    rows = [
        {"Series": str(row["unique_id"]), "MAE": amount(row["mae"]), "Promised": amount(row["backtest_mae"])}
        | {"Baseline": amount(row["baseline_mae"]), "Bias": amount(row["bias"], "+")}
        | {"Inside the interval": percent(row["coverage"])}
        for row in scored.series.head(_SHOWN).to_dict("records")
    ]
    shown = ShownTable("The series that missed most, against the backtest", rows, f"{file} has every series.")
    return Section("last-forecast", "How the last forecast did", score_sentences(scored), [shown])
