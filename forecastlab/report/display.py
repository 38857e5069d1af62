"""The tables that people read, as text cells. The terminal, Markdown, LaTeX and the page share them."""

from collections.abc import Iterable

import numpy as np

from forecastlab.evaluation.promotion import wins
from forecastlab.report.findings import Findings
from forecastlab.report.sheets import Rows
from forecastlab.report.words import BLANK, brief, metric_name, number, p_value, percent
from forecastlab.runs.candidate import Candidate, deviation
from forecastlab.runs.decisions import LeftOut, PairedComparison

HARDEST_SERIES = 10


def leaderboard(findings: Findings) -> Rows:
    ranking, rows = findings.ranking, []
    against = findings.comparisons.against_leader()
    name, other = metric_name(ranking.metric), "rmse" if ranking.metric == "mae" else "mae"
    for place, candidate in enumerate(ranking.candidates, 1):
        verdict = against[candidate].verdict if candidate in against else BLANK
        rows.append(
            {
                "Rank": str(place) if place <= len(ranking.ranked) else BLANK,
                "Model": candidate.name,
                f"Validation {name}": _score(findings, candidate, "validation", ranking.metric),
                f"Test {name}": _score(findings, candidate, "test", ranking.metric),
                "Against the winner": "winner" if candidate is ranking.winner else verdict,
                "Skill": percent(ranking.skill(candidate), "+"),
                f"Test {metric_name(other)}": _score(findings, candidate, "test", other),
                "Seeds": str(len(candidate.runs)),
            }
        )
        if not ranking.best_baseline:
            del rows[-1]["Skill"]
    return rows


def scores(findings: Findings) -> Rows:
    """The two usual errors on both splits, and the interval of the ranking one."""
    ranking, rows = findings.ranking, []
    for candidate, row in zip(ranking.candidates, leaderboard(findings), strict=True):
        errors = {
            f"{split.title()} {metric_name(metric)}": _score(findings, candidate, split, metric)
            for split in ("validation", "test")
            for metric in dict.fromkeys((ranking.metric, "rmse", "mae"))
        }
        low, high = findings.comparisons.intervals.get(candidate, (np.nan, np.nan))
        interval = BLANK if np.isnan(low) else f"{number(low)} to {number(high)}"
        rows.append({"Rank": "", "Model": "", "Seeds": ""} | errors | {"95% interval": interval} | row)
    return rows


def measures(findings: Findings) -> Rows:
    return [
        {
            "Model": candidate.name,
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


def seeds(findings: Findings) -> Rows:
    return [
        {"Model": candidate.name, "Seed": str(candidate.seeds[at]) if candidate.seeds else BLANK}
        | {
            f"{split.title()} {metric_name(metric)}": number(candidate.scores(split, metric)[at])
            for split in ("validation", "test")
            for metric in dict.fromkeys((findings.ranking.metric, "rmse", "mae"))
        }
        for candidate in findings.ranking.candidates
        for at in range(len(candidate.runs))
    ]


def comparisons(pairs: Iterable[PairedComparison]) -> Rows:
    return [
        {
            "Model": pair.a.name,
            "Against": pair.b.name,
            "Verdict": pair.verdict,
            "Difference": brief(pair.difference.value, "+"),
            "95% interval": _interval(pair),
            "Adjusted p": p_value(pair.p_adjusted),
        }
        for pair in pairs
    ]


def _interval(pair: PairedComparison) -> str:
    _, low, high, _ = pair.difference
    return BLANK if np.isnan(low) else f"{brief(low, '+')} to {brief(high, '+')}"


def promotion(findings: Findings) -> Rows:
    rows = []
    for found in findings.promotions:
        for split in found.deltas:
            row = {"Model": found.variant.name, "Control": found.control.name, "Split": split}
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
    ranking, table = findings.ranking, findings.tables["series"]
    if not ranking.leader or ranking.panel.series < 2:
        return []
    errors = table.pivot(index="series", columns="model", values=f"test_{ranking.metric}")
    worst = errors[ranking.leader.name].dropna().nlargest(HARDEST_SERIES).index
    models = table["model"].unique()
    return [{"Series": series} | {model: number(errors.at[series, model]) for model in models} for series in worst]


def left_out(runs: list[LeftOut]) -> Rows:
    """Seeds that ended alike share a row. Failures come first."""
    alike: dict[tuple[str, ...], list[LeftOut]] = {}
    for run in sorted(runs, key=lambda run: (run.status in ("skipped", "superseded"), run.status, run.model)):
        reason = "A newer run takes its place." if run.status == "superseded" else str(run.reason)
        alike.setdefault((run.model, run.task, run.status, reason), []).append(run)
    return [
        dict(zip(("Model", "Task", "Status", "Reason"), key, strict=True))
        | {"Seeds": ", ".join(map(str, sorted({run.seed for run in members if run.seed is not None})))}
        for key, members in alike.items()
    ]


def _score(findings: Findings, candidate: Candidate, split: str, metric: str) -> str:
    """The mean ± the sample deviation over seeds, with the decimals of the column's first score."""
    values, like = candidate.scores(split, metric), findings.ranking.candidates[0].score(split, metric)
    like = like if np.isfinite(like) and like else values.mean()
    spread = deviation(values)
    return number(values.mean(), like) + (f" ± {number(spread, like)}" if np.isfinite(spread) else "")
