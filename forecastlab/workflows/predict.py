"""Write a forecast from newer data into a folder: its tables, its picture and its page."""

from pathlib import Path
from tempfile import TemporaryDirectory

from forecastlab.core.predict import NewerForecast
from forecastlab.errors import UserError
from forecastlab.report.drawing.forecast import draw_forecast
from forecastlab.report.formats import sheets
from forecastlab.report.sections.planning import plan_sections
from forecastlab.runs.delivered import file_name
from forecastlab.runs.stored_tables import write_archive
from forecastlab.workflows.stored import PREDICTED_TABLES, forecast_folder


def check_forecast_folder(folder: Path) -> None:
    """Raise UserError where writing a forecast there would lose a file."""
    if (folder / "result.json").exists() or (folder / "leaderboard.csv").exists():
        raise UserError(
            f"{folder} holds a run or a report, whose forecast.csv would be lost.", "Set out to another folder."
        )
    if folder.is_file():
        raise UserError(f"{folder} is a file.", "Set out to a folder; forecast.csv is written into it.")
    forecast_folder(folder).check(["forecast.csv", "forecast.png"])


def write_prediction(folder: Path, made: NewerForecast, model: str) -> list[Path]:
    """Returns the files beside forecast.csv and its picture."""
    folder.mkdir(parents=True, exist_ok=True)
    delivered = made.delivered.as_stored(made.panel, made.task)
    names = [file_name(name) for name in delivered.tables if name != "forecast"]
    with TemporaryDirectory(prefix=".forecastlab-", dir=folder, ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        delivered.write(scratch)
        write_archive(scratch / PREDICTED_TABLES, delivered)
        made.promise.write(scratch)
        draw_forecast(scratch / "forecast.png", made.panel, made.task, delivered.forecast, f"Forecast by {model}")
        if sections := plan_sections(delivered, made.task, list(delivered.notes)):
            title = f"Forecast by {model}, from data to {made.panel.last_label}"
            page = sheets.page(title, made.warnings, sections, (scratch / "forecast.png").read_bytes())
            (scratch / "forecast.html").write_text(page, "utf-8")
            names.append("forecast.html")
        forecast_folder(folder).publish(scratch)
    return [folder / name for name in names]
