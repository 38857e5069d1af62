"""Write a forecast from newer data into a folder: its tables, its picture and its page."""

from pathlib import Path
from tempfile import TemporaryDirectory

from forecastlab.core.outlook import outlook
from forecastlab.core.predict import NewerForecast
from forecastlab.errors import UserError
from forecastlab.report.drawing.forecast import draw_forecast
from forecastlab.report.pages.plans import forecast_page
from forecastlab.report.pages.subject import Subject
from forecastlab.report.sections.what_if import WhatIf
from forecastlab.runs.delivered import file_name
from forecastlab.runs.stored_tables import write_archive
from forecastlab.selection.track_record import best_baseline, track_record
from forecastlab.workflows.stored import PREDICTED_TABLES, forecast_folder

_MOST_DRAWN = 4


def check_forecast_folder(folder: Path) -> None:
    """Raise UserError where writing a forecast there would lose a file."""
    if (folder / "result.json").exists() or (folder / "leaderboard.csv").exists():
        raise UserError(
            f"{folder} holds a run or a report, whose forecast.csv would be lost.", "Set out to another folder."
        )
    if folder.is_file():
        raise UserError(f"{folder} is a file.", "Set out to a folder; forecast.csv is written into it.")
    forecast_folder(folder).check(["forecast.csv", "forecast.png", "forecast.html"])


def write_prediction(folder: Path, made: NewerForecast) -> list[Path]:
    """Returns the tables beside forecast.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    delivered, candidate = made.delivered.as_stored(made.panel, made.task), made.candidate
    what_if = None if delivered.what_if is None else WhatIf.of(delivered.what_if, made.changes, made.panel, made.task)
    subject = Subject(
        made.panel,
        made.task,
        outlook(delivered, made.deliveries),
        track_record(candidate),
        made.warnings,
        last_forecast=None if what_if else candidate.forecast(),
        what_if=what_if,
    )
    with TemporaryDirectory(prefix=".forecastlab-", dir=folder, ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        delivered.write(scratch)
        write_archive(scratch / PREDICTED_TABLES, delivered)
        made.promise(best_baseline(candidate)).write(scratch)
        changed = [each for each in what_if.most_changed if each < made.panel.series] if what_if else []
        title = f"Forecast by {candidate.model}"
        draw_forecast(scratch / "forecast.png", made.panel, made.task, delivered.forecast, title, changed[:_MOST_DRAWN])
        (scratch / "forecast.html").write_text(forecast_page(subject, candidate.model, scratch), "utf-8")
        forecast_folder(folder).publish(scratch)
    return [folder / file_name(name) for name in delivered.tables if name != "forecast"]
