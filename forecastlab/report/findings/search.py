"""A search's trials, as a table and in words."""

import math

import pandas as pd

from forecastlab.messages.base import counted
from forecastlab.report.wording.words import metric_name, number
from forecastlab.runs import naming
from forecastlab.runs.decisions import ScoredTrial, TaskDecisions


def search_table(task: TaskDecisions) -> pd.DataFrame:
    """It has no test scores, which would invite a choice by them."""
    rows = [
        {"trial": each.number, "task": task.ranking.name}
        | each.trial.values
        | {f"validation_{task.ranking.metric}": each.score, "run": each.trial.run, "refusal": each.trial.refusal}
        for each in task.trials
    ]
    return pd.DataFrame(rows)


def search_rows(task: TaskDecisions) -> list[dict[str, str]]:
    """The best first."""
    return [
        {"Trial": str(each.number)}
        | {key: naming.text(key, value) for key, value in each.trial.values.items()}
        | {f"Validation {metric_name(task.ranking.metric)}": number(each.score) if each.scored else "failed"}
        for each in sorted(task.trials, key=_rank)
    ]


def search_sentences(task: TaskDecisions) -> list[str]:
    if not (scored := [each for each in task.trials if each.scored]):
        return []
    best, failed = min(scored, key=_rank), len(task.trials) - len(scored)
    settings = " ".join(f"{key}={value}" for key, value in best.trial.values.items())
    count = counted(len(task.trials), "trial") + (f", of which {failed:,} gave no score" if failed else "")
    sentences = [f"The search made {count}. The best on validation is trial {best.number}: {settings}."]
    if len({each.trial.run for each in scored}) > 1:
        sentences.append(
            "The best of many validation scores is optimistic, since it was picked for being low. "
            "The test period played no part in the search, so expect the test score."
        )
    return sentences


def _rank(each: ScoredTrial) -> float:
    return each.score if each.scored else math.inf
