"""Run folders in, OUT/report out."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from forecastlab.report.collect import collect
from forecastlab.report.leaderboard import leaderboard
from forecastlab.runs.store import Store


@dataclass(frozen=True, eq=False)
class Report:
    folder: Path
    text: str  # what the terminal shows
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame


def build_report(folders: list[Path], out: Path | None = None) -> Report:
    """Write the report of the studies in `folders` to `out`/report, by default in the first of them."""
    study, store = collect(folders), Store(out or folders[0])
    board = pd.concat([leaderboard(contest) for contest in study.contests], ignore_index=True)
    with store.lock("report"), store.writing("report") as folder:
        board.to_csv(folder / "leaderboard.csv", index=False)
    text = board.filter(["model", "task", "seeds", "validation_rmse", "test_rmse"]).to_string(index=False)
    return Report(store.folder / "report", text, board, pd.DataFrame())
