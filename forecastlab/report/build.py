"""A study's decisions as a report: tables and words in memory, and files and figures when they are asked for."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from forecastlab.messages.base import Message
from forecastlab.messages.data import NoFutureInputs
from forecastlab.messages.studies import StudyUnfinished
from forecastlab.report.findings.task import Findings
from forecastlab.report.formats import text as formats
from forecastlab.report.formats.sheets import Section, ShownTable
from forecastlab.report.sections import display
from forecastlab.report.sections.across_tasks import summary_section, summary_table, tasks_table
from forecastlab.report.sections.typeset import typeset_tables
from forecastlab.report.terminal import summary
from forecastlab.runs.decisions import AcrossTasks, StudyDecisions
from forecastlab.runs.delivered import ORDERED_FROM, Outlook, file_name
from forecastlab.runs.study_record import LeftOut

_ALWAYS_WRITTEN = ("leaderboard", "comparisons", "promotion")


@dataclass(frozen=True, eq=False)
class Report:
    study: StudyDecisions

    @cached_property
    def tasks(self) -> list[Findings]:
        """The headline first."""
        return [Findings.of(task) for task in self.study.tasks]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Of all tasks, by the name of their CSV file."""
        rows = [run._asdict() | {"reason": str(run.reason)} for run in self.study.left_out]
        tables = {"left_out": pd.DataFrame(rows, columns=LeftOut._fields).astype({"seed": "Int64"})}
        for name, first in self.tasks[0].tables.items():
            parts = [findings.tables[name] for findings in self.tasks if len(findings.tables[name])]
            tables[name] = pd.concat(parts, ignore_index=True) if parts else first
        return tables

    @property
    def answer(self) -> Section:
        """What a notebook shows."""
        main = self.tasks[0]
        return Section("answer", main.answer.title, main.answer.sentences, [ShownTable("", display.leaderboard(main))])

    @property
    def warnings(self) -> list[Message]:
        """About the choice of the winner."""
        return self.tasks[0].comparisons.warnings

    def text(self, folder: Path | None = None) -> str:
        """What the terminal shows. It ends with the files to open, if it was written to a `folder`."""
        winner = self.study.delivered
        if winner is None or not winner.first.has_forecast:
            return summary(self.tasks, self.study, self._why_no_forecast, folder and folder / "report.html")
        files = [folder / file_name(name) for name in ORDERED_FROM if folder and name in winner.first.table_names()]
        return summary(self.tasks, self.study, files, folder and folder / "report.html")

    def write(self, folder: Path, outlook: Outlook | None) -> None:
        """The tables, the figures and the page, into an empty folder. `outlook` is that of the delivered forecast."""
        from forecastlab.report.figures.gallery import draw_all  # matplotlib is slow to import
        from forecastlab.report.pages.report import report_page

        self.write_tables(folder)
        forecast = outlook.tables.forecast if outlook else None
        gallery = draw_all(folder / "figures", self.tasks, forecast, self.study.record.options.pictures)
        html = report_page(self.study, self.tasks, gallery, outlook or self._why_no_forecast, folder)
        (folder / "report.html").write_text(html, "utf-8")

    def write_tables(self, folder: Path) -> None:
        from forecastlab.report.formats.latex import latex

        for name, table in self.tables.items():
            if len(table) or name in _ALWAYS_WRITTEN:
                formats.write_csv(folder / f"{name}.csv", table)
        for name, shown in typeset_tables(self.tasks).items():
            (folder / f"{name}.md").write_text(formats.markdown(shown.rows) + "\n", "utf-8")
            (folder / f"{name}.tex").write_text(latex([shown]), "utf-8")
        if across := self.study.across:
            _write_summary(folder, across)
            (folder / "summary.tex").write_text(latex(summary_section(across).tables), "utf-8")
        if self.study.last_forecast:
            formats.write_csv(folder / "score.csv", self.study.last_forecast.series)
        if delivered := self.study.delivered.delivered() if self.study.delivered else None:
            delivered.write(folder)

    @property
    def _why_no_forecast(self) -> str:
        winner = self.tasks[0].ranking.winner
        if winner and not self.study.delivered:
            return " ".join(str(StudyUnfinished()).splitlines())
        notes = winner.notes if winner else []
        return next((str(note) for note in notes if isinstance(note, NoFutureInputs)), "There is no forecast.csv.")


def _write_summary(folder: Path, across: AcrossTasks) -> None:
    formats.write_csv(folder / "summary.csv", summary_table(across))
    formats.write_csv(folder / "summary_tasks.csv", tasks_table(across))
    shown = summary_section(across).tables
    parts = [f"{formats.markdown(table.rows, bold=True)}\n\n{formats.markdown_text(table.note)}\n" for table in shown]
    (folder / "summary.md").write_text("\n".join(parts), "utf-8")
