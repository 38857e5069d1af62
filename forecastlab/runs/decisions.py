"""What was decided about a study's runs, as values. `selection` makes them, and `report` draws them."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.evaluation.across_tasks import TaskScores
from forecastlab.evaluation.paired import Difference, Pairing, Verdict
from forecastlab.messages.base import Message
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.naming import Values
from forecastlab.runs.promise import Promise
from forecastlab.runs.run import Run
from forecastlab.runs.study_record import LeftOut, StudyRecord, Trial


@dataclass(frozen=True, eq=False)
class Ranking:
    """The candidates of one task."""

    name: str
    source: str  # the data set's or file's name
    end: str  # the time of the data's last row, where the study's tasks on that source differ in it
    varied: Values  # the keys that tell it from the study's other tasks on that source
    sample: Run  # any run of the task, finished if one is
    metric: str  # the task's own, or MAE where the data leaves that undefined
    ranked: list[Candidate]  # best on validation first, but after an ensemble that chooses as it goes
    candidates: list[Candidate]  # the ranked ones in order, then the rest
    tested: list[Candidate]  # those of them that have a test score
    winner: Candidate | None  # it supplies the forecast
    best_baseline: Candidate | None
    leader: Candidate | None  # what the others are measured against: the winner, if it has a test score

    @property
    def task(self) -> Task:
        return self.sample.task

    @property
    def panel(self) -> Panel:
        return _panel(self.sample)

    @property
    def further_metrics(self) -> list[str]:
        """Those of task.metrics that do not rank."""
        return [each.name for each in self.task.metrics if each.name != self.metric]

    @property
    def blend_leads(self) -> bool:
        """True where the winner is a rolling study's ensemble, which no validation score had to choose."""
        return self.winner is not None and self.winner.chooses_as_it_goes

    def skill(self, candidate: Candidate) -> float:
        """The share by which its test error lies below the best baseline's."""
        return candidate.gain_over(self.best_baseline, self.metric) if self.best_baseline else math.nan


@lru_cache(maxsize=1)  # a study of many tasks holds one task's data at a time
def _panel(run: Run) -> Panel:
    return run.panel()


class PairedComparison(NamedTuple):
    """`a` against `b` on test: a negative difference favours `a`."""

    a: Candidate
    b: Candidate
    difference: Difference
    p_adjusted: float
    verdict: Verdict  # of `a`
    obstacle: Message | None  # why the two could not be tested
    headline: bool  # the winner against the best baseline
    ratio_bound: float = math.nan  # the p-value from the ratio of the two errors, where that alone tells them apart

    @property
    def testable(self) -> bool:
        return self.obstacle is None

    @property
    def by_ratio_alone(self) -> bool:
        """The paired test could not tell the two apart, but one error is many times the other."""
        return self.testable and math.isnan(self.difference.low)

    def flipped(self) -> "PairedComparison":
        value, low, high, p = self.difference
        opposite: dict[Verdict, Verdict] = {"better": "worse", "worse": "better", "cannot tell": "cannot tell"}
        difference = Difference(-value, -high, -low, p)
        return self._replace(a=self.b, b=self.a, difference=difference, verdict=opposite[self.verdict])


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Every pair of one task's tested candidates."""

    pairing: Pairing
    intervals: dict[Candidate, tuple[float, float]]  # of each one's own test score
    pairs: dict[tuple[Candidate, Candidate], PairedComparison]  # the better on validation first
    leader: Candidate | None
    baselines_ahead: list[Candidate]  # those with a lower test error than the winner's, the lowest first
    warnings: list[Message]  # about the choice itself, which no single run can know

    @property
    def headline(self) -> PairedComparison | None:
        return next((pair for pair in self.pairs.values() if pair.headline), None)

    def between(self, a: Candidate, b: Candidate) -> PairedComparison:
        return self.pairs.get((a, b)) or self.pairs[b, a].flipped()

    def against_leader(self) -> dict[Candidate, PairedComparison]:
        if self.leader is None:
            return {}
        return {other: self.between(other, self.leader) for other in self.intervals if other is not self.leader}

    def likely_worse(self) -> list[Candidate]:
        """The test cannot tell them from the leader, but their error is above that of one which it calls worse."""
        against = self.against_leader()
        gap = min((pair.difference.value for pair in against.values() if pair.verdict == "worse"), default=math.inf)
        return [
            each for each, pair in against.items() if pair.verdict == "cannot tell" and pair.difference.value >= gap
        ]

    def tied_with_best(self) -> list[Candidate]:
        """The leader, and all that cannot be told from it and are not likely worse."""
        behind = self.likely_worse()
        tied = [
            each for each, pair in self.against_leader().items() if pair.verdict == "cannot tell" and each not in behind
        ]
        return [self.leader, *tied] if self.leader else []


class TrackRecord(NamedTuple):
    """How the model behind a forecast did on test."""

    candidate: Candidate
    baseline: Candidate | None = None  # the one that beat it most, or else the best on validation
    verdict: Verdict = "cannot tell"  # against that baseline
    gain: float = math.nan  # the share of that baseline's error that it saves
    lost: bool = False

    @staticmethod
    def of(ranking: Ranking, comparisons: Comparisons) -> "TrackRecord":
        own, ahead = ranking.leader or ranking.winner or ranking.candidates[0], comparisons.baselines_ahead
        baseline = ahead[0] if ahead else ranking.best_baseline
        if baseline is own or baseline not in ranking.tested or own not in ranking.tested:
            return TrackRecord(own)
        verdict = comparisons.between(own, baseline).verdict
        return TrackRecord(own, baseline, verdict, own.gain_over(baseline, ranking.metric), bool(ahead))


@dataclass(frozen=True, eq=False)
class Promotion:
    """Whether a variant replaces its control."""

    variant: Candidate
    control: Candidate
    seeds: list[int | None]  # those that both ran with
    deltas: dict[str, dict[str, np.ndarray]]  # by split and metric, [seed]: the variant's score minus the control's
    enough_seeds: bool
    qualifies: bool  # on validation
    confirmed: bool | None  # on test, which is consulted only for a variant that qualified


@dataclass(frozen=True, eq=False)
class GraphValue:
    """One network on the real edges, against itself on each placebo."""

    network: str
    placebos: dict[str, PairedComparison]  # by the value of model.edges
    answer: Literal["helps", "hurts", "not shown to help"]
    obstacle: Message | None
    why_not_reversed: Message | None  # where reversed edges are no placebo
    missing: list[str]  # the placebos that have no finished run


class ScoredTrial(NamedTuple):
    number: int  # from 1
    trial: Trial
    score: float  # on validation; NaN where it has none

    @property
    def scored(self) -> bool:
        return math.isfinite(self.score)


@dataclass(frozen=True, eq=False)
class TaskDecisions:
    ranking: Ranking
    comparisons: Comparisons
    control: str | None  # as study.control names it
    promotions: list[Promotion]
    graph_values: list[GraphValue]
    trials: list[ScoredTrial]  # of a search on this task
    tests_by_metric: dict[str, Comparisons]  # the ranking one's `comparisons` first, then those of task.metrics
    against_control: dict[str, list[PairedComparison]]  # by metric: each variant against `control`


@dataclass(frozen=True, eq=False)
class AcrossTasks:
    rankings: list[Ranking]  # the tasks that have test scores, by data and horizon
    models: list[str]  # each candidate's `setting`
    candidates: list[dict[str, Candidate]]  # of each task, by model
    errors: np.ndarray  # [task, model] on test, NaN where there is none
    reference: np.ndarray  # [task]: that of seasonal_naive
    scores: TaskScores


Advice = Literal["keep", "check series", "check bias", "fit again", "no promise"]


@dataclass(frozen=True, eq=False)
class ScoredForecast:
    """A delivered forecast beside what then happened."""

    promise: Promise
    forecast: pd.DataFrame  # all its rows
    rows: pd.DataFrame  # those of forecast.csv that have a value, with `y` and the `baseline`
    series: pd.DataFrame  # the worst against the backtest first
    overall: pd.Series  # the same scores over all rows
    tested: pd.Series  # and over those of the series that had a backtest, if any had
    ratio: float  # of the MAE to the backtest's on the same series and steps
    relative_bias: float  # the share by which the forecast's sum was too high
    advice: Advice
    warnings: list[Message]


@dataclass(frozen=True, eq=False)
class StudyDecisions:
    tasks: list[TaskDecisions]  # the one last asked for comes first
    left_out: list[LeftOut]
    record: StudyRecord
    delivered: Candidate | None  # the first task's winner, if a command that finished has chosen it
    across: AcrossTasks | None
    last_forecast: ScoredForecast | None  # from a shorter form of the first task's data
