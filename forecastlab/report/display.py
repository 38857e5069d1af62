"""The tables that people read, as text cells. The terminal, Markdown, LaTeX and the page share them."""

from collections.abc import Iterable

import numpy as np

from forecastlab.evaluation.promotion import wins
from forecastlab.report.collect import LeftOut
from forecastlab.report.comparisons import PairedComparison
from forecastlab.report.contest import Candidate, deviation
from forecastlab.report.findings import Findings
from forecastlab.report.words import BLANK, brief, metric_name, number, p_value, percent

HARDEST_SERIES = 10
Rows = list[dict[str, str]]  # heading -> cell


def leaderboard(findings: Findings) -> Rows:
    contest, rows = findings.contest, []
    against = findings.comparisons.against_leader()
    name, other = metric_name(contest.metric), "rmse" if contest.metric == "mae" else "mae"
    for place, setting in enumerate(contest.settings, 1):
        verdict = against[setting].verdict if setting in against else BLANK
        rows.append(
            {
                "Rank": str(place) if place <= len(contest.ranked) else BLANK,
                "Model": setting.name,
                f"Validation {name}": _score(findings, setting, "validation", contest.metric),
                f"Test {name}": _score(findings, setting, "test", contest.metric),
                "Against the winner": "winner" if setting is contest.winner else verdict,
                "Skill": percent(contest.skill(setting), "+"),
                f"Test {metric_name(other)}": _score(findings, setting, "test", other),
                "Seeds": str(len(setting.runs)),
            }
        )
        if not contest.best_baseline:
            del rows[-1]["Skill"]
    return rows


def scores(findings: Findings) -> Rows:
    """The two usual errors on both splits, and the interval of the ranking one."""
    contest, rows = findings.contest, []
    for setting, row in zip(contest.settings, leaderboard(findings), strict=True):
        errors = {
            f"{split.title()} {metric_name(metric)}": _score(findings, setting, split, metric)
            for split in ("validation", "test")
            for metric in dict.fromkeys((contest.metric, "rmse", "mae"))
        }
        low, high = findings.comparisons.intervals.get(setting, (np.nan, np.nan))
        interval = BLANK if np.isnan(low) else f"{number(low)} to {number(high)}"
        rows.append({"Rank": "", "Model": "", "Seeds": ""} | errors | {"95% interval": interval} | row)
    return rows


def measures(findings: Findings) -> Rows:
    return [
        {
            "Model": setting.name,
            "R²": f"{r2:z.3f}" if np.isfinite(r2 := setting.score("test", "r2")) else BLANK,
            "Same sign": percent(setting.score("test", "same_sign")),
            "Direction": percent(setting.score("test", "direction")),
            "Coverage": percent(setting.score("test", "coverage")),
            "Parameters": f"{setting.measures('parameters').mean():,.0f}",
            "Fit (s)": brief(round(setting.measures("fit_seconds").mean(), 3)),
            "Compiling (s)": brief(round(setting.measures("compile_seconds").mean(), 3)),
            "Latency (µs)": brief(1e6 * setting.measures("latency_seconds").mean()),
        }
        for setting in findings.contest.tested
    ]


def seeds(findings: Findings) -> Rows:
    return [
        {"Model": setting.name, "Seed": str(setting.seeds[at]) if setting.seeds else BLANK}
        | {
            f"{split.title()} {metric_name(metric)}": number(setting.scores(split, metric)[at])
            for split in ("validation", "test")
            for metric in dict.fromkeys((findings.contest.metric, "rmse", "mae"))
        }
        for setting in findings.contest.settings
        for at in range(len(setting.runs))
    ]


def comparisons(pairs: Iterable[PairedComparison]) -> Rows:
    return [
        {
            "Model": pair.a.name,
            "Against": pair.b.name,
            "Verdict": pair.verdict,
            "Difference": brief(pair.difference.value, "+"),
            "95% interval": " to ".join(brief(end, "+") for end in pair.difference[1:3]) if pair.testable else BLANK,
            "Adjusted p": p_value(pair.p_adjusted),
        }
        for pair in pairs
    ]


def promotion(findings: Findings) -> Rows:
    rows = []
    for found in findings.promotions:
        for split in found.splits:
            row = {"Model": found.variant.name, "Control": found.control.name, "Split": split}
            for metric, deltas in found.deltas(split).items():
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
    contest, table = findings.contest, findings.tables["series"]
    if not contest.leader or contest.panel.series < 2:
        return []
    errors = table.pivot(index="series", columns="model", values=f"test_{contest.metric}")
    worst = errors[contest.leader.name].dropna().nlargest(HARDEST_SERIES).index
    models = table["model"].unique()
    return [{"Series": series} | {model: number(errors.at[series, model]) for model in models} for series in worst]


def left_out(runs: list[LeftOut]) -> Rows:
    """Seeds that ended alike share a row. Failures come first."""
    alike: dict[tuple[str, ...], list[LeftOut]] = {}
    for run in sorted(runs, key=lambda run: (run.status in ("skipped", "superseded"), run.status, run.model)):
        reason = "A newer run takes its place." if run.status == "superseded" else run.reason
        alike.setdefault((run.model, run.task, run.status, reason), []).append(run)
    return [
        dict(zip(("Model", "Task", "Status", "Reason"), key, strict=True))
        | {"Seeds": ", ".join(map(str, sorted({run.seed for run in members if run.seed is not None})))}
        for key, members in alike.items()
    ]


def _score(findings: Findings, setting: Candidate, split: str, metric: str) -> str:
    """The mean ± the sample deviation over seeds, with the decimals of the column's first score."""
    values, like = setting.scores(split, metric), findings.contest.settings[0].score(split, metric)
    like = like if np.isfinite(like) and like else values.mean()
    spread = deviation(values)
    return number(values.mean(), like) + (f" ± {number(spread, like)}" if np.isfinite(spread) else "")
