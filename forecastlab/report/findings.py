"""All that the report says of one task."""

from dataclasses import dataclass

import pandas as pd

from forecastlab.report import graphs, leaderboard, promotion
from forecastlab.report.answer import Answer, answer
from forecastlab.report.comparisons import Comparisons
from forecastlab.report.contest import Candidate, Ranking


@dataclass(frozen=True, eq=False)
class Findings:
    contest: Ranking
    comparisons: Comparisons
    answer: Answer
    promotions: list[promotion.Promotion]
    graph_values: list[graphs.GraphValue]
    tables: dict[str, pd.DataFrame]  # by file name

    @staticmethod
    def of(contest: Ranking, control: str | None) -> "Findings":
        comparisons = Comparisons(contest)
        promotions, values = promotion.promotions(contest, control), graphs.graph_values(contest, comparisons)
        tables = {
            "leaderboard": leaderboard.leaderboard(contest, comparisons),
            "comparisons": comparisons.table(),
            "seeds": leaderboard.by_seed(contest),
            "steps": leaderboard.by_step(contest),
            "series": leaderboard.by_series(contest),
            "curves": leaderboard.by_epoch(contest),
            "promotion": promotion.promotion_table(contest, promotions),
            "paired_deltas": promotion.paired_deltas(contest, promotions),
            "identifiability": graphs.identifiability(contest),
            "graph_value": graphs.graph_value_table(contest, values),
        }
        said = answer(contest, comparisons)
        if control and not promotions:
            said.warnings.append(f"No promotion is decided: study.control={control} has no run, or no variant has.")
        return Findings(contest, comparisons, said, promotions, values, tables)

    @property
    def about_graph(self) -> bool:
        """True where the placebos, and not a baseline, are what the study measures against."""
        return len(self.graph_values) == 1 and not self.contest.best_baseline

    @property
    def graph_sentences(self) -> list[str]:
        notes = dict.fromkeys(note for value in self.graph_values for note in value.notes)
        return [*(value.sentence(self.contest.metric) for value in self.graph_values), *notes]


def mean_forecast(setting: Candidate) -> pd.DataFrame | None:
    """Its forecast beyond the data, averaged over seeds. The runs of one task list the same rows."""
    tables = [table for run in setting.runs if (table := run.forecast()) is not None]
    if not tables:
        return None
    values = tables[0].select_dtypes(float).columns
    return tables[0].assign(**{name: sum(table[name] for table in tables) / len(tables) for name in values})
