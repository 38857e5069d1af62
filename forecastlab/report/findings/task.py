"""All that the report says of one task: its decisions, in sentences and tables."""

from dataclasses import dataclass

import pandas as pd

from forecastlab.report.findings import graphs, leaderboard, promotion, search
from forecastlab.report.findings.answer import Answer, answer
from forecastlab.report.findings.comparisons import comparison_table
from forecastlab.runs.decisions import TaskDecisions


@dataclass(frozen=True, eq=False)
class Findings(TaskDecisions):
    answer: Answer
    tables: dict[str, pd.DataFrame]  # by file name

    @staticmethod
    def of(task: TaskDecisions) -> "Findings":
        ranking = task.ranking
        tables = {
            "leaderboard": leaderboard.leaderboard(ranking, task.comparisons),
            "comparisons": comparison_table(
                task, {name: own.pairs.values() for name, own in task.tests_by_metric.items()}
            ),
            "ablation": comparison_table(task, task.against_control).drop(columns="headline"),
            "seeds": leaderboard.by_seed(ranking),
            "steps": leaderboard.by_step(ranking),
            "series": leaderboard.by_series(ranking),
            "curves": leaderboard.by_epoch(ranking),
            "promotion": promotion.promotion_table(ranking, task.promotions),
            "paired_deltas": promotion.paired_deltas(ranking, task.promotions),
            "identifiability": graphs.identifiability(ranking),
            "graph_value": graphs.graph_value_table(ranking, task.graph_values),
            "search": search.search_table(task),
        }
        return Findings(**vars(task), answer=answer(task), tables=tables)

    @property
    def about_graph(self) -> bool:
        """True where the placebos, and not a baseline, are what the study measures against."""
        return len(self.graph_values) == 1 and not self.ranking.best_baseline

    @property
    def graph_title(self) -> str:
        return graphs.graph_title(self.graph_values[0])

    @property
    def graph_sentences(self) -> list[str]:
        return graphs.graph_sentences(self.graph_values, self.ranking.metric)

    @property
    def search_rows(self) -> list[dict[str, str]]:
        return search.search_rows(self)

    @property
    def search_sentences(self) -> list[str]:
        return search.search_sentences(self)

    @property
    def promotion_sentences(self) -> list[str]:
        return list(map(promotion.promotion_sentence, self.promotions))
