"""The first release wrote no manifest, so its reports and forecasts are known by their files' names and beginnings."""

import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from forecastlab.support.files import file_hash
from forecastlab.support.output_folder import Manifest

_WRITING_SECONDS = 15  # more than lies between the files of one report
_FEWEST_REPORT_FILES = 3  # one or two alone may be the user's, whatever their form
_TABLES = "leaderboard|comparisons|promotion|seeds|identifiability"
_FIGURES = (
    "forecast(_[234])?|leaderboard|intervals|differences|verdicts|error_(by_step|over_time|by_series|map)|coverage"
    r"|gain_by_step|sweep_\w+|test_(rmse|mae|r2|same_sign|direction)|latency|size|fit_time|radar|learning_curves"
    "|training_loss|best_epoch|data_(splits|recent)"
)
_FORECAST_TABLE = rb"unique_id,ds,mean,q"
_PNG_OF_WIDTH = rb"\x89PNG.{12}\x00\x00"  # the low bytes of the width follow
_REPORT_FILES = {  # a pattern for the name -> a pattern for the first bytes
    r"report\.html": rb"\s*<!DOCTYPE html>.*Content-Security-Policy.*<title>Forecast report: ",
    r"forecast\.csv": _FORECAST_TABLE,
    rf"({_TABLES}|steps|series|curves|paired_deltas|graph_value|left_out)\.csv": rb"model(_a,model_b|,control)?,task",
    rf"({_TABLES}|measures)\.md": rb"\| Task ",
    rf"({_TABLES}|measures)\.tex": rb"\\begin\{tabular\}\{\w+\}\s+\\toprule\s+Task ",
    rf"figures/(task_\d+/)?({_FIGURES})\.png": _PNG_OF_WIDTH + rb"\x03\x52",  # 850 pixels
}
_FORECAST_FILES = {r"forecast\.csv": _FORECAST_TABLE, r"forecast\.png": _PNG_OF_WIDTH + rb"\x03\x84"}  # 900 pixels


def files_of_report(folder: Path) -> Manifest:
    files = [*folder.glob("*"), *folder.glob("figures/*"), *folder.glob("figures/task_*/*")]
    ours = list(_matching(folder, files, _REPORT_FILES))
    return _manifest(folder, ours) if len(ours) >= _FEWEST_REPORT_FILES else {}


def files_of_forecast(folder: Path) -> Manifest:
    ours = list(_matching(folder, [folder / "forecast.csv", folder / "forecast.png"], _FORECAST_FILES))
    return _manifest(folder, ours) if len(ours) == 2 else {}  # a table alone may be anyone's


def _manifest(folder: Path, files: list[Path]) -> Manifest:
    """They were written together, so one that is much newer than most of them has been edited."""
    times = {file: file.stat().st_mtime for file in files}
    latest = statistics.median_low(times.values()) + _WRITING_SECONDS
    return {
        file.relative_to(folder).as_posix(): [file_hash(file)] if time <= latest else [] for file, time in times.items()
    }


def _matching(folder: Path, files: list[Path], patterns: dict[str, bytes]) -> Iterator[Path]:
    for file in filter(Path.is_file, files):
        for name, start in patterns.items():
            if re.fullmatch(name, file.relative_to(folder).as_posix()):
                with file.open("rb") as content:
                    if re.match(start, content.read(1000), re.DOTALL):
                        yield file
