"""What to beware of in each series and total, and the few that need a look first."""

from collections.abc import Callable, Iterator
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecastlab.data.outlook.future import coming_cells, continuing, ended, late_cells, launch_cells, outside_range
from forecastlab.data.screening.guard import guarded, has_closed_season
from forecastlab.data.screening.level_shifts import level_shifts
from forecastlab.data.screening.zeros import gone_to_zero
from forecastlab.messages.base import counted
from forecastlab.messages.data import OutsideBounds
from forecastlab.messages.models import SeriesNotFitted, ShorterThanSeason
from forecastlab.messages.planning import SeriesNotScored
from forecastlab.messages.studies import AbsentFromNewerData, NewSeries
from forecastlab.report.pages.facts import EarlierPeriod
from forecastlab.report.pages.subject import Subject
from forecastlab.report.wording.plain import plain, steps
from forecastlab.report.wording.words import amount, percent

MOST_LISTED = 10
_CLEARLY_WORSE, _COVERAGE_SLACK, _LARGE_BIAS, _MANY_GAPS = 1.25, 0.25, 0.25, 0.2
_LARGE_BIAS_OF_A_TOTAL = 0.15  # less, since chance cancels in a sum
# A change is large from this factor up or down, if it is also so many times what the series' usual errors add up to.
_LARGE_CHANGE, _LARGE_REVISION, _ERRORS_OF_A_CHANGE = 1.3, 1.2, 2.0
_NAMING_SERIES = (AbsentFromNewerData, NewSeries, OutsideBounds, SeriesNotFitted, SeriesNotScored, ShorterThanSeason)


class Caution(NamedTuple):
    tag: str
    sentence: str  # {} stands for an entry's `detail`
    entries: np.ndarray  # a mask over the first entries, true for those that it is about
    detail: Callable[[int], str] | None = None
    needs_a_look: bool = True

    def of(self, entry: int) -> str:
        return self.sentence.replace("{}", self.detail(entry)) if self.detail else self.sentence


def cautions(subject: Subject, facts: pd.DataFrame) -> list[Caution]:
    """The most urgent kind first."""
    if subject.scored:
        found = chain(_of_the_score(subject, facts), _of_warnings(subject))
    else:
        found = chain(_of_the_data(subject), _of_changes(subject, facts), _of_warnings(subject))
        found = chain(found, _of_the_backtest(subject, facts))
    return [
        each._replace(entries=subject.padded(np.asarray(each.entries), False)) for each in found if each.entries.any()
    ]


def needing_a_look(subject: Subject, found: list[Caution], facts: pd.DataFrame) -> list[int]:
    """Series. The kinds take turns, each with its largest series first, so that no kind hides the others."""
    size = facts["volume"].fillna(abs(facts["total"]) / subject.task.horizon).fillna(0).to_numpy()
    largest_first = np.argsort(-size[: subject.whole.series], kind="stable")
    by_kind = [largest_first[each.entries[largest_first]].tolist() for each in found if each.needs_a_look]
    return list(dict.fromkeys(series for turn in zip_longest(*by_kind) for series in turn if series is not None))


def _of_the_data(subject: Subject) -> Iterator[Caution]:
    panel, task, wild = subject.panel, subject.task, subject.wild
    started, going_on = panel.first_observed < panel.rows, continuing(panel, task)
    last_row = panel.rows - 1 - panel.observed[::-1].argmax(axis=0)

    def last_date(series: int) -> str:
        return panel.clock.label(last_row[series], series)

    def last_wild(series: int) -> str:
        row = np.flatnonzero(wild[:, series])[-1]
        return f"{amount(panel.target[row, series])} on {panel.clock.label(row, series)}"

    yield Caution(
        "hidden value", "Its value of {} looks like an error, so it was ignored.", wild.sum(axis=0) > 0, last_wild
    )
    late = late_cells(panel, task).sum(axis=0) > 0
    yield Caution("late", "It has reported nothing since {}, and is forecast across the gap.", late, last_date)
    yield Caution("ended", "Its last value is of {}, so it has no forecast.", started & ~going_on, last_date)
    launching = launch_cells(panel, task).sum(axis=0) > 0
    yield Caution("launch", "It has no history, and is forecast from the series that are like it.", launching)
    if task.guard:
        screened = guarded(panel, task, panel.rows)
        gone = gone_to_zero(screened, task.season, np.array([panel.rows]))[0]
        yield Caution("gone to zero", "It seems to have stopped, and is forecast as zero.", gone & going_on)
        if shifts := level_shifts(screened, task.season, task.horizon):
            yield Caution(
                "new level",
                "Its level changed by {}, and the forecast stays at the new level.",
                shifts.factor != 1,
                lambda at: f"{shifts.factor[at] - 1:+.0%} on {panel.clock.label(shifts.start[at], at)}",
            )
        sentence = "It closes for a season each year, and is forecast to do so again."
        yield Caution("closed season", sentence, has_closed_season(panel), needs_a_look=False)
    for column, outside in outside_range(panel, task).items():
        yield Caution("unusual plan", f"Its planned {column} lies far outside all that it has had.", outside)
    gaps = started & (panel.observed.sum(axis=0) < (1 - _MANY_GAPS) * (last_row + 1 - panel.first_observed))
    yield Caution("gaps", "Over a fifth of its values are missing.", gaps, needs_a_look=False)
    closed = going_on & ~coming_cells(panel, task).all(axis=0)
    yield Caution("closed", "It is not forecast at the times when it is always closed.", closed, needs_a_look=False)
    lacking = subject.with_totals((started & ended(panel, task)).astype(float))
    is_total = np.arange(len(lacking)) >= subject.whole.series
    hidden = subject.with_totals(wild.sum(axis=0, dtype=float))
    sentence = "Its history and past errors include {} that looked wrong, which the forecast ignores."
    yield Caution("hidden value", sentence, is_total & (hidden > 0), lambda at: counted(int(hidden[at]), "value"))
    sentence = "Its history includes {} ended series, and its forecast does not."
    yield Caution("incomplete", sentence, is_total & (lacking > 0), lambda at: f"{lacking[at]:,.0f}")


def _of_changes(subject: Subject, facts: pd.DataFrame) -> Iterator[Caution]:
    def is_large(change: pd.Series, other: pd.Series, share: pd.Series, factor: float) -> np.ndarray:
        noise = facts["mae"].fillna(0) * np.sqrt(facts["steps"] * share)
        beyond_noise = abs(change * other) > _ERRORS_OF_A_CHANGE * noise
        return np.asarray(beyond_noise & change.notna() & ~(1 + change).between(1 / factor, factor))

    def direction(change: pd.Series) -> Callable[[int], str]:
        return lambda at: f"{abs(change[at]):.0%} {'above' if change[at] > 0 else 'below'}"

    if "revision" in facts:
        revised = is_large(facts["revision"], facts["last_forecast"], facts["revised"], _LARGE_REVISION)
        sentence = "Its forecast is {} the last forecast for the same dates."
        yield Caution("revised", sentence, revised, direction(facts["revision"]))
    earlier = EarlierPeriod.of(subject.panel, subject.task.horizon)
    then = (
        "the same period a year earlier"
        if earlier.is_year
        else f"the last {steps(subject.panel.clock, earlier.rows_back)}"
    )
    changed = is_large(facts["change"], facts["earlier"], facts["recorded"], _LARGE_CHANGE)
    yield Caution("large change", f"Its forecast is {{}} {then}.", changed, direction(facts["change"]))


def _of_warnings(subject: Subject) -> Iterator[Caution]:
    """Those that only the model could give, on the series that they name."""
    for warning in subject.warnings:
        if isinstance(warning, _NAMING_SERIES):
            yield Caution("warning", plain(warning), pd.Index(subject.whole.ids).isin(warning.series.first))


def _of_the_backtest(subject: Subject, facts: pd.DataFrame) -> Iterator[Caution]:
    has_wild_value = subject.with_totals(subject.wild[subject.task.validation_end :].sum(axis=0, dtype=float)) > 0
    bias, levels = facts["relative_bias"].mask(has_wild_value), subject.task.quantiles
    large = np.where(facts.index < subject.whole.series, _LARGE_BIAS, _LARGE_BIAS_OF_A_TOTAL)
    for side, is_biased in (("high", bias > large), ("low", bias < -large)):
        sentence = f"On past dates, its forecasts were {{}} too {side}."
        yield Caution(f"too {side}", sentence, is_biased & np.isfinite(bias), lambda at: f"{abs(bias[at]):.0%}")
    beaten = facts["mae"] > _CLEARLY_WORSE * facts["baseline"]
    yield Caution("simple rule better", "On past dates, a simple rule forecast it better.", beaten)
    narrow = facts["coverage"] < levels[-1] - levels[0] - _COVERAGE_SLACK
    sentence = "On past dates, only {} of its values fell inside the forecast's range."
    yield Caution("narrow range", sentence, narrow, lambda at: percent(facts["coverage"][at]))
    untested = (facts["mae"].isna() & facts["total"].notna())[: subject.panel.series] & facts["mae"].notna().any()
    sentence = "It is too new to have been tested, so nothing is known of its accuracy."
    yield Caution("untested", sentence, untested & (subject.panel.first_observed < subject.panel.rows))


def _of_the_score(subject: Subject, facts: pd.DataFrame) -> Iterator[Caution]:
    assert subject.scored is not None
    by_series = subject.scored.series
    wrong = pd.Index(subject.whole.ids).isin(by_series["unique_id"][by_series["went_wrong"]])

    def what_went_wrong(series: int) -> str:
        miss, usual = (amount(facts[name][series]) for name in ("mae", "backtest_mae"))
        is_more = facts["happened"][series] > facts["expected"][series]
        cause = (
            "More came than was forecast, as after a promotion"
            if is_more
            else "Less came than was forecast, as in a stock-out"
        )
        return f"It missed by {miss} on average, where {usual} is usual. {cause}"

    yield Caution(
        "went wrong",
        "{}.",
        wrong,
        what_went_wrong,
    )
