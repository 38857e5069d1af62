"""A study of several tasks: each model's standing over all of them, and the table of tasks by models."""

import numpy as np
import pandas as pd

from forecastlab.evaluation.across_tasks import LEAST_RATIO, MOST_RATIO, RESAMPLES, Estimates
from forecastlab.messages.base import counted
from forecastlab.report.formats.sheets import Best, Section, ShownTable
from forecastlab.report.wording.words import BLANK, listed, metric_name, number, percent
from forecastlab.runs import naming
from forecastlab.runs.decisions import AcrossTasks

_FEW_TASKS = 5


def summary_table(across: AcrossTasks) -> pd.DataFrame:
    """The rows of summary.csv, by falling skill."""
    scored = (~np.isnan(across.errors)).sum(axis=0)
    table = {"model": across.models}
    for name, estimates in across.scores._asdict().items():
        table |= {name: estimates.value, f"{name}_low": estimates.low, f"{name}_high": estimates.high}
    counts = {"tasks": scored, "missing": len(across.rankings) - scored}
    labels = [_label(across, model) for model in across.models]
    return pd.DataFrame(table | counts | {"label": labels}).iloc[_order(across)].reset_index(drop=True)


def tasks_table(across: AcrossTasks) -> pd.DataFrame:
    """The rows of summary_tasks.csv: a column for each model's test error."""
    about = pd.DataFrame(
        {"task": each.name, "data": each.source, "horizon": each.task.horizon, "metric": each.metric}
        for each in across.rankings
    )
    errors = pd.DataFrame(across.errors, columns=across.models).iloc[:, _order(across)]
    return pd.concat([about.assign(reference=across.reference), errors], axis=1)


def summary_section(across: AcrossTasks) -> Section:
    first, tasks = _order(across)[0], len(across.rankings)
    skill = across.scores.skill
    sentences = [
        f"Over the study's {tasks:,} tasks, {_label(across, across.models[first])} has the highest skill: "
        f"{percent(skill.value[first], '+')}, with a 95% interval of {_interval(skill, first, '.1%')}."
    ]
    if tasks < _FEW_TASKS:
        sentences.append("With so few tasks, the intervals say little about other data.")
    return Section("summary", "Across data sets", sentences, [_standings(across), _by_task(across)])


def _standings(across: AcrossTasks) -> ShownTable:
    scores, scored = across.scores, (~np.isnan(across.errors)).sum(axis=0)
    columns = {"Skill": (scores.skill, ".1%", max), "Win rate": (scores.win_rate, ".1%", max)}
    columns["Mean rank"] = scores.mean_rank, ".2f", min
    rows = []
    for at in _order(across):
        row = {"Model": _label(across, across.models[at])}
        for heading, (estimates, form, best) in columns.items():
            value = estimates.value[at]
            cell = BLANK if np.isnan(value) else f"{value:z{form}} [{_interval(estimates, at, form)}]"
            row[heading] = Best(cell) if value == best(estimates.value) else cell
        rows.append(row | {"Tasks": f"{scored[at]} of {len(across.rankings)}"})
    note = (
        "Skill is one minus the geometric mean, over tasks, of a model's test error divided by that of seasonal_naive; "
        f"each ratio is kept between {LEAST_RATIO:g} and {MOST_RATIO:g}. Win rate is the share of other models that it "
        "beats on a task, with a tie as half. A missing or failed run counts as seasonal_naive. In brackets is the 95% "
        f"interval from {RESAMPLES:,} resamples of the tasks, with no correction for the number of models. "
        "The best is in bold."
    )
    return ShownTable("", rows, note)


def _by_task(across: AcrossTasks) -> ShownTable:
    rows, protocols = [], set()
    for ranking, candidates, errors in zip(across.rankings, across.candidates, across.errors, strict=True):
        others = {key: value for key, value in ranking.varied.items() if key != "task.horizon"}
        data = naming.name(f"{ranking.source} to {ranking.end}" if ranking.end else ranking.source, others)
        row = {"Data": data, "Horizon": str(ranking.task.horizon), "Metric": metric_name(ranking.metric)}
        for at in _order(across):
            cell, candidate = number(errors[at], np.nanmin(errors)), candidates.get(across.models[at])
            if candidate and candidate.first.protocol:
                protocols.add(candidate.first.protocol)
                cell += "†"
            row[across.models[at]] = Best(cell) if errors[at] == np.nanmin(errors) else cell
        rows.append(row)
    note = f"Test errors, as means over seeds; lower is better. The best is in bold, and {BLANK} marks a missing run."
    if protocols:
        note += f" †: with the settings of the {listed(sorted(protocols))} protocol, not the model's defaults."
    return ShownTable("Each task by each model", rows, note)


def _order(across: AcrossTasks) -> list[int]:
    return np.argsort(-across.scores.skill.value, kind="stable").tolist()


def _label(across: AcrossTasks, model: str) -> str:
    runs = [candidates[model] for candidates in across.candidates if model in candidates]
    protocols = [candidate.first.protocol for candidate in runs if candidate.first.protocol]
    if not protocols:
        return model
    where = "" if len(protocols) == len(runs) else f" on {counted(len(protocols), 'task')}"
    return f"{model} ({listed(sorted(set(protocols)))} protocol{where})"


def _interval(estimates: Estimates, at: int, form: str) -> str:
    return f"{estimates.low[at]:z{form}} to {estimates.high[at]:z{form}}"
