"""Open what a folder delivers: a run, a study's winner, or a forecast from newer data."""

from collections.abc import Iterator
from pathlib import Path

from forecastlab.errors import UserError
from forecastlab.messages.base import Message
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.migrations.folders import files_of_forecast
from forecastlab.runs.migrations.tables import migrate_prediction
from forecastlab.runs.promise import Promise
from forecastlab.runs.stored_run import open_finished_run
from forecastlab.runs.stored_tables import TableArchive, Tables
from forecastlab.selection.delivered import delivered_winners
from forecastlab.support.output_folder import OutputFolder

PREDICTED_TABLES = ".forecastlab-tables.zip"


def is_study(folder: Path) -> bool:
    """Also one whose first run has not finished."""
    return bool(FolderStore(folder).run_folders()) or (folder / ".partial").is_dir()


def open_candidate(folder: Path) -> tuple[Candidate, list[Message]]:
    """The run in a run's folder, or the winner in a study's; and warnings about that choice."""
    winner, warnings = next(delivered_in(folder))
    if winner is None:
        raise UserError(f"No run in {folder} can supply a forecast.", "Name a study that has a finished run.")
    return winner, warnings


def delivered_in(folder: Path) -> Iterator[tuple[Candidate | None, list[Message]]]:
    """Of a study, each task's winner, the latest first."""
    if is_study(folder):
        yield from delivered_winners(FolderStore(folder))
    else:
        yield Candidate.of_run(open_finished_run(folder)), []


def forecast_folder(path: Path) -> OutputFolder:
    """The `out` of `predict`."""
    return OutputFolder(path, files_of_forecast)


def predicted_tables(folder: Path) -> Tables:
    return migrate_prediction(TableArchive(folder / PREDICTED_TABLES), forecast_folder(folder).manifest())


def prediction_is_latest(folder: Path) -> bool:
    """Whether the folder holds a forecast from newer data, and no study that has finished since."""
    if not Promise.is_in(folder):
        return False
    record = FolderStore(folder).record() if is_study(folder) else None
    return record is None or record.finished_at < Promise.read(folder).made_at
