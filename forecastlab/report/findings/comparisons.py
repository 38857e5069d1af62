"""The paired comparisons as a table, and what they do not cover."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from forecastlab.report.wording.words import listed
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import PairedComparison, TaskDecisions

_COLUMNS = (
    *("model_a", "model_b", "task", "metric", "difference", "ci_low", "ci_high"),
    *("p_value", "p_adjusted", "verdict", "headline", "paired_over", "note"),
)


def caveats(task: TaskDecisions, candidates: Sequence[Candidate]) -> list[str]:
    """What the tests among these candidates do not cover."""
    found, pairing = [], task.comparisons.pairing
    if pairing.axis == "series":
        found.append(
            f"Test origins are few, so errors are paired over {len(pairing.scored):,} series, "
            "allowing for shocks that they share: the verdicts hold for that period only."
        )
    if single := [candidate.name for candidate in candidates if len(candidate.seeds) == 1]:
        found.append(f"With one seed, training variance is unmeasured for {listed(single)}.")
    blends = [candidate.name for candidate in candidates if candidate.ensemble]
    if blends and any(candidate.seeds for candidate in task.ranking.candidates):
        found.append(f"Training variance is unmeasured for {listed(blends)}, which blends all seeds into one run.")
    return found


def comparison_table(task: TaskDecisions, pairs: Mapping[str, Iterable[PairedComparison]]) -> pd.DataFrame:
    """`pairs` are by metric."""
    rows = []
    for metric, own in pairs.items():
        for pair in own:
            note = str(pair.obstacle) if pair.obstacle else " ".join(caveats(task, [pair.a, pair.b]))
            if pair.by_ratio_alone:
                note = f"The verdict rests on the ratio of the two errors, so there is no interval. {note}".strip()
            names = (pair.a.name, pair.b.name, task.ranking.name, metric)
            outcome = (*pair.difference, pair.p_adjusted, pair.verdict, pair.headline)
            rows.append((*names, *outcome, task.comparisons.pairing.axis, note))
    return pd.DataFrame(rows, columns=_COLUMNS)
