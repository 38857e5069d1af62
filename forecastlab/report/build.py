"""A study's decisions in; tables, figures and the page out."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from forecastlab.messages.base import Message
from forecastlab.messages.data import NoFutureInputs
from forecastlab.report.figures.gallery import draw_all
from forecastlab.report.findings.task import Findings
from forecastlab.report.formats import text as formats
from forecastlab.report.formats.latex import latex
from forecastlab.report.formats.sheets import Section, ShownTable
from forecastlab.report.pages import page
from forecastlab.report.sections import display
from forecastlab.report.sections.across_tasks import summary_section, summary_table, tasks_table
from forecastlab.report.sections.planning import plan_sections
from forecastlab.report.sections.scoring import score_section
from forecastlab.report.sections.typeset import typeset_tables
from forecastlab.report.terminal import summary
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import AcrossTasks, LeftOut, StudyDecisions
from forecastlab.runs.delivered import ORDERED_FROM, file_name

_ALWAYS_WRITTEN = ("leaderboard", "comparisons", "promotion")


@dataclass(frozen=True, eq=False)
class Report:
    folder: Path
    winner: Candidate | None  # of the task last asked for
    text: str  # what the terminal shows
    answer: Section  # what a notebook shows
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame
    warnings: list[Message]  # about the choice of that winner


def write_report(study: StudyDecisions, folder: Path, home: Path) -> Report:
    """Write the report into the empty `folder`, from which it will be moved to `home`."""
    tasks = [Findings.of(task) for task in study.tasks]
    tables = _write_tables(folder, tasks, study.left_out)
    winner = tasks[0].ranking.winner
    delivered, why_not = winner.delivered() if winner else None, _why_no_forecast(winner)
    forecast, sections, files = None, [], []
    if winner and delivered:
        delivered.write(folder)
        forecast, sections = delivered.forecast, plan_sections(delivered, winner.record.task, winner.notes)
        files = [home / file_name(name) for name in ORDERED_FROM if name in delivered.tables]
    if study.last_forecast:
        formats.write_csv(folder / "score.csv", study.last_forecast.series)
        sections.append(score_section(study.last_forecast, "score.csv"))
    if study.across:
        _write_summary(folder, study.across)
    gallery = draw_all(folder / "figures", tasks, forecast, study.request.options.pictures)
    html = page.render(study, tasks, gallery, delivered or why_not, sections, folder)
    (folder / "report.html").write_text(html, "utf-8")
    text = summary(tasks, study, files or why_not, home / "report.html")
    main = tasks[0]
    answer = Section("answer", main.answer.title, main.answer.sentences, [ShownTable("", display.leaderboard(main))])
    return Report(home, winner, text, answer, tables["leaderboard"], tables["comparisons"], main.comparisons.warnings)


def _write_tables(folder: Path, tasks: list[Findings], left_out: list[LeftOut]) -> dict[str, pd.DataFrame]:
    rows = [run._asdict() | {"reason": str(run.reason)} for run in left_out]
    tables = {"left_out": pd.DataFrame(rows, columns=LeftOut._fields).astype({"seed": "Int64"})}
    for name, first in tasks[0].tables.items():
        parts = [findings.tables[name] for findings in tasks if len(findings.tables[name])]
        tables[name] = pd.concat(parts, ignore_index=True) if parts else first
    for name, table in tables.items():
        if len(table) or name in _ALWAYS_WRITTEN:
            formats.write_csv(folder / f"{name}.csv", table)
    for name, shown in typeset_tables(tasks).items():
        (folder / f"{name}.md").write_text(formats.markdown(shown.rows) + "\n", "utf-8")
        (folder / f"{name}.tex").write_text(latex([shown]), "utf-8")
    return tables


def _write_summary(folder: Path, across: AcrossTasks) -> None:
    formats.write_csv(folder / "summary.csv", summary_table(across))
    formats.write_csv(folder / "summary_tasks.csv", tasks_table(across))
    shown = summary_section(across).tables
    parts = [f"{formats.markdown(table.rows, bold=True)}\n\n{formats.markdown_text(table.note)}\n" for table in shown]
    (folder / "summary.md").write_text("\n".join(parts), "utf-8")
    (folder / "summary.tex").write_text(latex(shown), "utf-8")


def _why_no_forecast(winner: Candidate | None) -> str:
    notes = winner.notes if winner else []
    return next((str(note) for note in notes if isinstance(note, NoFutureInputs)), "There is no forecast.csv.")
