"""Run folders in, OUT/report out."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from forecastlab.report import display, formats, page
from forecastlab.report.collect import LeftOut, check_folders, collect
from forecastlab.report.contest import Ranking
from forecastlab.report.figures.gallery import draw_all
from forecastlab.report.findings import Findings, mean_forecast
from forecastlab.report.terminal import summary
from forecastlab.runs.store import Store

_ALWAYS_WRITTEN = ("leaderboard", "comparisons", "promotion")
_TYPESET: dict[str, Callable[[Findings], display.Rows]] = {
    "leaderboard": display.scores,
    "measures": display.measures,
    "seeds": display.seeds,
    "comparisons": lambda findings: display.comparisons(findings.comparisons.against_leader().values()),
    "promotion": display.promotion,
    "identifiability": display.identifiability,
}


@dataclass(frozen=True, eq=False)
class Report:
    folder: Path
    text: str  # what the terminal shows
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame


def build_report(folders: list[Path]) -> Report:
    """Write the report of the studies in `folders` into the first of them."""
    check_folders(folders)
    store = Store(folders[0])
    # Runs are read under the lock, so that of two sweeps in one folder the later report misses neither's.
    with store.lock("report"), store.writing("report") as folder:
        study = collect(folders)
        tasks = [Findings.of(contest, study.request.get("options", {}).get("control")) for contest in study.contests]
        tables = _write_tables(folder, tasks, study.left_out)
        forecast = mean_forecast(study.headline.winner) if study.headline.winner else None
        if forecast is not None:
            forecast.to_csv(folder / "forecast.csv", index=False, lineterminator="\n")
        gallery, why_not = draw_all(folder / "figures", tasks, forecast), _why_no_forecast(study.headline)
        html = page.render(study, tasks, gallery, why_not if forecast is None else forecast)
        (folder / "report.html").write_text(html, "utf-8")
    home = store.folder / "report"
    ahead = why_not if forecast is None else home / "forecast.csv"
    text = summary(tasks, study.left_out, ahead, home / "report.html")
    return Report(home, text, tables["leaderboard"], tables["comparisons"])


def _write_tables(folder: Path, tasks: list[Findings], left_out: list[LeftOut]) -> dict[str, pd.DataFrame]:
    tables = {"left_out": pd.DataFrame(left_out, columns=LeftOut._fields).astype({"seed": "Int64"})}
    for name, first in tasks[0].tables.items():
        parts = [findings.tables[name] for findings in tasks if len(findings.tables[name])]
        tables[name] = pd.concat(parts, ignore_index=True) if parts else first
    for name, table in tables.items():
        if len(table) or name in _ALWAYS_WRITTEN:
            formats.write_csv(folder / f"{name}.csv", table)
    for name, shown in _TYPESET.items():
        if rows := [{"Task": findings.contest.name} | row for findings in tasks for row in shown(findings)]:
            (folder / f"{name}.md").write_text(formats.markdown(rows) + "\n", "utf-8")
            (folder / f"{name}.tex").write_text(formats.latex(rows) + "\n", "utf-8")
    return tables


def _why_no_forecast(contest: Ranking) -> str:
    notes = contest.winner.messages("notes") if contest.winner else []
    return next((note for note in notes if note.startswith("There is no forecast")), "There is no forecast.csv.")
