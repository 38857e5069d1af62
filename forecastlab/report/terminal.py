"""What the terminal shows of a report. It ends with the answer and the files to open."""

from collections import Counter
from pathlib import Path

from forecastlab.report import display
from forecastlab.report.findings import Findings
from forecastlab.report.formats import terminal
from forecastlab.runs.decisions import LeftOut


def summary(tasks: list[Findings], left_out: list[LeftOut], forecast: Path | str, page: Path) -> str:
    """`tasks` has the headline first. `forecast` is its file, or why there is none."""
    # A reader of only the first line must not miss that the winner lost to a baseline.
    alert = f"{tasks[0].answer.title}." if tasks[0].answer.outcome == "lost" else ""
    blocks = [alert, _left_out(left_out), *(block for findings in reversed(tasks) for block in _task(findings))]
    files = [f"Forecast: {forecast}" if isinstance(forecast, Path) else forecast, f"Report:   {page}"]
    return "\n\n".join(filter(None, blocks)) + "\n" + "\n".join(files)


def _task(findings: Findings) -> list[str]:
    answer, blocks = findings.answer, []
    if findings.ranking.candidates:
        blocks.append(f"Task: {findings.ranking.name}\n{terminal(display.leaderboard(findings))}")
    if findings.promotions:
        decisions = findings.promotion_sentences
        blocks.append("\n".join([terminal(display.promotion(findings)), *decisions]))
        if rows := display.identifiability(findings):
            blocks.append(terminal(rows))
    warnings = [f"WARNING: {text}" for text in answer.warnings]
    blocks.append("\n".join(warnings + answer.remarks))
    blocks.append("\n".join(findings.search_sentences))
    of_models, of_graph = "\n".join(answer.sentences), "\n".join(findings.graph_sentences)
    if findings.about_graph:  # the study's own question is answered last
        return [*blocks, of_models, of_graph]
    return [*blocks, of_graph, of_models]


def _left_out(runs: list[LeftOut]) -> str:
    lines = [
        f"{row['Status'].capitalize()}: {row['Model']}: {' '.join(row['Reason'].split())}"
        for row in display.left_out(runs)
        if row["Status"] != "superseded"
    ]
    if superseded := Counter(run.status for run in runs)["superseded"]:
        lines.append(f"Superseded by newer runs: {superseded:,}, listed in left_out.csv.")
    return "\n".join(dict.fromkeys(lines))
