"""The tables that people read, as text cells. The terminal, Markdown, LaTeX and the page share them."""

from collections.abc import Iterable, Mapping

import numpy as np

from forecastlab.data.task import SCORED_SPLITS
from forecastlab.evaluation.promotion import wins
from forecastlab.report.findings.task import Findings
from forecastlab.report.formats.sheets import Best, Rows
from forecastlab.report.wording.words import BLANK, brief, metric_name, number, p_value, percent
from forecastlab.runs.candidate import Candidate, deviation
from forecastlab.runs.decisions import PairedComparison
from forecastlab.runs.study_record import NO_FAULT, LeftOut

HARDEST_SERIES = 10
LIKELY_WORSE = "likely worse"


def leaderboard(findings: Findings) -> Rows:
    """In the order of the score that the verdicts are about."""
    rows = {candidate: _standing(findings, candidate) for candidate in findings.ranking.candidates}
    for candidate in findings.comparisons.likely_worse():
        rows[candidate]["Against the winner"] = LIKELY_WORSE
    return _in_test_order(findings, rows)


def differences(findings: Findings) -> Rows:
    """From the winner, in the order and with the words of the `leaderboard`."""
    against = findings.comparisons.against_leader()
    rows = dict(zip(against, comparisons(against.values()), strict=True))
    for candidate in findings.comparisons.likely_worse():
        rows[candidate]["Verdict"] = LIKELY_WORSE
    return _in_test_order(findings, rows)


def _in_test_order(findings: Findings, by_candidate: Mapping[Candidate, dict[str, str]]) -> Rows:
    """The lowest test error first. Those without one keep their order, at the end."""
    errors = {each: np.nan_to_num(each.score("test", findings.ranking.metric), nan=np.inf) for each in by_candidate}
    return [by_candidate[each] for each in sorted(errors, key=errors.__getitem__)]


def shown_metrics(findings: Findings) -> list[str]:
    """The ranking one first."""
    ranking = findings.ranking
    return list(dict.fromkeys([ranking.metric, "rmse" if ranking.metric == "mae" else "mae", *ranking.further_metrics]))


def _standing(findings: Findings, candidate: Candidate) -> dict[str, str]:
    ranking, (metric, *others) = findings.ranking, shown_metrics(findings)
    pair = findings.comparisons.against_leader().get(candidate)
    row = {"Model": candidate.title, f"Test {metric_name(metric)}": _score(findings, candidate, "test", metric)}
    row["Against the winner"] = "winner" if candidate is ranking.winner else pair.verdict if pair else BLANK
    if ranking.best_baseline:
        row["Skill"] = percent(ranking.skill(candidate), "+")
    row[f"Validation {metric_name(metric)}"] = _score(findings, candidate, "validation", metric)
    row |= {f"Test {metric_name(each)}": _score(findings, candidate, "test", each) for each in others}
    return row | {"Seeds": str(len(candidate.runs))}


def scores(findings: Findings) -> Rows:
    """For a paper, in the order of validation: the two usual errors on both splits, and the ranking one's interval."""
    ranking, rows = findings.ranking, []
    for place, candidate in enumerate(ranking.candidates, 1):
        errors = {heading: _score(findings, candidate, *key) for heading, key in _error_columns(findings).items()}
        low, high = findings.comparisons.intervals.get(candidate, (np.nan, np.nan))
        interval = BLANK if np.isnan(low) else f"{number(low)} to {number(high)}"
        first = {"Rank": str(place) if place <= len(ranking.ranked) else BLANK, "Model": "", "Seeds": ""}
        rows.append(first | errors | {"95% interval": interval} | _standing(findings, candidate))
    for heading, (split, metric) in _error_columns(findings).items():
        _mark_best(rows, heading, [candidate.score(split, metric) for candidate in ranking.candidates])
    return rows


def measures(findings: Findings) -> Rows:
    rows = [
        {
            "Model": candidate.title,
            "R²": f"{r2:z.3f}" if np.isfinite(r2 := candidate.score("test", "r2")) else BLANK,
            "Same sign": percent(candidate.score("test", "same_sign")),
            "Direction": percent(candidate.score("test", "direction")),
            "Coverage": percent(candidate.score("test", "coverage")),
            "Parameters": f"{candidate.measures('parameters').mean():,.0f}",
            "Fit (s)": brief(round(candidate.measures("fit_seconds").mean(), 3)),
            "Compiling (s)": brief(round(candidate.measures("compile_seconds").mean(), 3)),
            "Latency (µs)": brief(1e6 * candidate.measures("latency_seconds").mean()),
            "Bias": brief(candidate.score("test", "bias"), "+"),
        }
        for candidate in findings.ranking.tested
    ]
    for heading, metric in {"R²": "r2", "Same sign": "same_sign", "Direction": "direction"}.items():
        _mark_best(rows, heading, [-candidate.score("test", metric) for candidate in findings.ranking.tested])
    _mark_best(rows, "Bias", [abs(candidate.score("test", "bias")) for candidate in findings.ranking.tested])
    return rows


def seeds(findings: Findings) -> Rows:
    runs = [(candidate, at) for candidate in findings.ranking.candidates for at in range(len(candidate.runs))]
    rows = [{"Model": each.title, "Seed": str(each.seeds[at]) if each.seeds else BLANK} for each, at in runs]
    for heading, key in _error_columns(findings).items():
        values = [candidate.scores(*key)[at] for candidate, at in runs]
        for row, value in zip(rows, values, strict=True):
            row[heading] = number(value)
        _mark_best(rows, heading, values)
    return rows


def comparisons(pairs: Iterable[PairedComparison]) -> Rows:
    return [
        {
            "Model": pair.a.title,
            "Against": pair.b.title,
            "Verdict": pair.verdict,
            "Difference": brief(pair.difference.value, "+"),
            "95% interval": _interval(pair),
            "Adjusted p": p_value(pair.p_adjusted),
        }
        for pair in pairs
    ]


def by_metric(pairs: Mapping[str, Iterable[PairedComparison]]) -> Rows:
    """With a column for the metric, where there are several."""
    rows = [(metric, row) for metric, own in pairs.items() for row in comparisons(own)]
    return [({"Metric": metric_name(metric)} if len(pairs) > 1 else {}) | row for metric, row in rows]


def against_winner(findings: Findings) -> Rows:
    return by_metric({metric: tests.against_leader().values() for metric, tests in findings.tests_by_metric.items()})


def against_control(findings: Findings) -> Rows:
    return by_metric(findings.against_control)


def _interval(pair: PairedComparison) -> str:
    _, low, high, _ = pair.difference
    return BLANK if np.isnan(low) else f"{brief(low, '+')} to {brief(high, '+')}"


def promotion(findings: Findings) -> Rows:
    rows = []
    for found in findings.promotions:
        for split in found.deltas:
            row = {"Model": found.variant.title, "Control": found.control.title, "Split": split}
            for metric, deltas in found.deltas[split].items():
                row[f"{metric_name(metric)} delta"] = brief(deltas.mean(), "+")
                row[f"{metric_name(metric)} wins"] = f"{wins(deltas)} of {len(deltas)}"
            passed = found.qualifies if split == "validation" else found.confirmed
            rows.append(row | {"Passes": "yes" if passed else "no"})
    return rows


def identifiability(findings: Findings) -> Rows:
    return [
        {
            "Model": row.model,
            "Forward weights changed": f"{row.changed_forward:,} of {row.edges:,}",
            "Reverse weights changed": f"{row.changed_reverse:,} of {row.edges:,}",
            "No outgoing edge": f"{row.nodes_without_outgoing:,}",
            "No incoming edge": f"{row.nodes_without_incoming:,}",
        }
        for row in findings.tables["identifiability"].itertuples()
    ]


def hardest_series(findings: Findings) -> Rows:
    """By their scaled error, since the largest errors are only those of the largest series."""
    ranking, table = findings.ranking, findings.tables["series"]
    if not ranking.leader or ranking.panel.series < 2:
        return []
    errors = table.pivot(index="series", columns="model", values="test_mase")
    worst = errors[ranking.leader.name].dropna().nlargest(HARDEST_SERIES).index
    models = table["model"].unique()
    return [{"Series": series} | {model: number(errors.at[series, model]) for model in models} for series in worst]


def left_out(runs: list[LeftOut]) -> Rows:
    """Seeds that ended alike share a row. Failures come first."""
    alike: dict[tuple[str, ...], list[LeftOut]] = {}
    for run in sorted(runs, key=lambda run: (run.status in NO_FAULT, run.status, run.model)):
        reason = "A newer run takes its place." if run.status == "superseded" else str(run.reason)
        alike.setdefault((run.model, run.task, run.status, reason), []).append(run)
    return [
        dict(zip(("Model", "Task", "Status", "Reason"), key, strict=True))
        | {"Seeds": ", ".join(map(str, sorted({run.seed for run in members if run.seed is not None})))}
        for key, members in alike.items()
    ]


def _error_columns(findings: Findings) -> dict[str, tuple[str, str]]:
    """The split and metric of each heading: the ranking error, the two usual ones and those asked for."""
    metrics = dict.fromkeys((findings.ranking.metric, "rmse", "mae", *findings.ranking.further_metrics))
    return {f"{split.title()} {metric_name(name)}": (split, name) for split in SCORED_SPLITS for name in metrics}


def _mark_best(rows: Rows, heading: str, losses: list[float]) -> None:
    lowest = np.fmin.reduce([np.nan, *losses])
    for row, loss in zip(rows, losses, strict=True):
        if loss == lowest and len(rows) > 1:
            row[heading] = Best(row[heading])


def _score(findings: Findings, candidate: Candidate, split: str, metric: str) -> str:
    """The mean ± the sample deviation over seeds, with the decimals of the column's first score."""
    values, like = candidate.scores(split, metric), findings.ranking.candidates[0].score(split, metric)
    like = like if np.isfinite(like) and like else values.mean()
    spread = deviation(values)
    return number(values.mean(), like) + (f" ± {number(spread, like)}" if np.isfinite(spread) else "")
