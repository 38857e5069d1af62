"""Every pair of one task's settings, tested on the test period."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecastlab.evaluation import bootstrap
from forecastlab.evaluation.paired import Design, Difference, Evidence, compare, holm, verdict
from forecastlab.report.contest import Candidate, Ranking
from forecastlab.report.words import listed

_COLUMNS = (
    *("model_a", "model_b", "task", "metric", "difference", "ci_low", "ci_high"),
    *("p_value", "p_adjusted", "verdict", "headline", "paired_over", "note"),
)


class PairedComparison(NamedTuple):
    """`a` against `b`: a negative difference favours `a`."""

    a: Candidate
    b: Candidate
    difference: Difference
    p_adjusted: float
    headline: bool

    @property
    def verdict(self) -> str:
        return verdict(self.difference.value, self.p_adjusted)

    @property
    def testable(self) -> bool:
        return not math.isnan(self.p_adjusted)

    def flipped(self) -> "PairedComparison":
        value, low, high, p = self.difference
        return self._replace(a=self.b, b=self.a, difference=Difference(-value, -high, -low, p))


class Comparisons:
    def __init__(self, contest: Ranking) -> None:
        self.contest = contest
        self.design = design = _design(contest)
        evidence = {
            setting: Evidence.of(contest.metric, design, [run.losses("test", design.axis) for run in setting.runs])
            for setting in contest.tested
        }
        self.intervals = {setting: bootstrap.interval(found, design) for setting, found in evidence.items()}
        pairs = list(combinations(contest.tested, 2))
        differences = [compare(evidence[a], evidence[b], design, _same_draws(a, b)) for a, b in pairs]
        adjusted = holm(np.array([difference.p for difference in differences]))
        self._pairs = {}
        for (a, b), difference, p in zip(pairs, differences, adjusted, strict=True):
            # Validation fixed the headline before any test score was seen, so it is a family of one.
            headline = a is contest.winner and b is contest.best_baseline
            self._pairs[a, b] = PairedComparison(a, b, difference, difference.p if headline else float(p), headline)
        self.headline = next((pair for pair in self._pairs.values() if pair.headline), None)

    def between(self, a: Candidate, b: Candidate) -> PairedComparison:
        return self._pairs.get((a, b)) or self._pairs[b, a].flipped()

    def against_leader(self) -> dict[Candidate, PairedComparison]:
        leader = self.contest.leader
        return {s: self.between(s, leader) for s in self.contest.tested if s is not leader} if leader else {}

    def tied_with_best(self) -> list[Candidate]:
        """The leader, and all that cannot be told from it."""
        tied = [setting for setting, pair in self.against_leader().items() if pair.verdict == "cannot tell"]
        return [self.contest.leader, *tied] if self.contest.leader else []

    def obstacle(self, pair: PairedComparison) -> str | None:
        """Why the pair could not be tested."""
        return None if pair.testable else self.design.obstacle or "too few cells where the metric is defined"

    def caveats(self, settings: Sequence[Candidate]) -> list[str]:
        """What the tests among these settings do not cover."""
        found = []
        if self.design.axis == "series":
            found.append(
                f"There is one test origin, so errors are paired over {len(self.design.scored):,} series, "
                "taken as independent: the verdicts hold for that period only."
            )
        if single := [setting.name for setting in settings if len(setting.seeds) == 1]:
            found.append(f"With one seed, training variance is unmeasured for {listed(single)}.")
        blends = [setting.name for setting in settings if setting.ensemble]
        if blends and any(entry.seeds for entry in self.contest.entries):
            found.append(f"Training variance is unmeasured for {listed(blends)}, which blends all seeds into one run.")
        return found

    def table(self) -> pd.DataFrame:
        rows = [
            (
                *(pair.a.name, pair.b.name, self.contest.name, self.contest.metric, *pair.difference, pair.p_adjusted),
                *(pair.verdict, pair.headline, self.design.axis, self._note(pair)),
            )
            for pair in self._pairs.values()
        ]
        return pd.DataFrame(rows, columns=_COLUMNS)

    def _note(self, pair: PairedComparison) -> str:
        return self.obstacle(pair) or " ".join(self.caveats([pair.a, pair.b]))


def _design(contest: Ranking) -> Design:
    if not contest.tested:
        return Design("origin", np.arange(0))
    run, origins = contest.tested[0].runs[0], contest.task.origins(contest.panel, "test")
    overlap = np.searchsorted(origins, origins + contest.task.horizon) - np.arange(len(origins))
    return Design.of(run.losses("test", "origin")["cells"], run.losses("test", "series")["cells"], int(overlap.max()))


def _same_draws(a: Candidate, b: Candidate) -> bool:
    """Networks of one class and size start from the same values at the same seed."""
    return (a.seeds, a.kind, a.runs[0].result["parameters"]) == (b.seeds, b.kind, b.runs[0].result["parameters"])
