"""What the terminal shows of a report. It ends with the answer and the files to open."""

from collections import Counter
from pathlib import Path

from forecastlab.report.findings.task import Findings
from forecastlab.report.formats.text import terminal
from forecastlab.report.sections import display
from forecastlab.report.sections.across_tasks import summary_section
from forecastlab.report.sections.scoring import score_sentences
from forecastlab.report.wording.words import listed
from forecastlab.runs.decisions import StudyDecisions
from forecastlab.runs.study_record import LeftOut


def summary(tasks: list[Findings], study: StudyDecisions, forecasts: list[Path] | str, page: Path | None) -> str:
    """`tasks` has the headline first. `forecasts` are the files, or why there is none. In memory there is no `page`."""
    # A reader of only the first line must not miss that the winner lost to a baseline.
    alert = f"{tasks[0].answer.title}." if tasks[0].answer.outcome == "lost" else ""
    newest = tasks[0].ranking
    earlier = [each for each in tasks if each.ranking.source == newest.source and each.ranking.end != newest.end]
    earlier = earlier if study.last_forecast else []  # else they may be other data of the same name
    names = [findings.ranking.name for findings in earlier]
    blocks = [alert, _left_out([run for run in study.left_out if run.task not in names])]
    if earlier:
        blocks.append(f"Also in this study, and in the report: {listed(names)}.")
    if study.last_forecast:
        blocks.append("\n".join(["The last forecast:", *score_sentences(study.last_forecast)]))
    if study.across and len(earlier) < len(tasks) - 1:
        section = summary_section(study.across)
        overall = "\n".join([f"{section.title}:", terminal(section.tables[0].rows), *section.sentences])
    else:
        overall = ""
    blocks += [block for findings in reversed(tasks) if findings not in earlier for block in _task(findings)]
    blocks.append(overall)
    ending = [forecasts] if isinstance(forecasts, str) else []
    if page:
        ending = ending or ["Forecast: " + "\n          ".join(map(str, forecasts))]
        ending.append(f"Report:   {page}")
    return "\n".join(["\n\n".join(filter(None, blocks)), *ending])


def _task(findings: Findings) -> list[str]:
    answer, blocks = findings.answer, []
    if findings.ranking.candidates:
        blocks.append(f"Task: {findings.ranking.name}, by test error\n{terminal(display.leaderboard(findings))}")
    if rows := display.against_control(findings):
        blocks.append(f"Against the control:\n{terminal(rows)}")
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
