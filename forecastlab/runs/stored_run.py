"""A run as a folder: how it is written, and how it is read without loading its arrays."""

from dataclasses import asdict, dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from pydantic import TypeAdapter, ValidationError

from forecastlab.data.panel import Columns, Panel
from forecastlab.errors import UserError
from forecastlab.messages.base import Message, to_stored
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.files import Damaged, read_arrays, read_json, write_arrays, write_json
from forecastlab.runs.folder import DELIVERED_PREFIX, state_files
from forecastlab.runs.migrations.data import migrate_config
from forecastlab.runs.migrations.records import migrate_losses, migrate_record, migrate_targets
from forecastlab.runs.migrations.tables import migrate_tables
from forecastlab.runs.outputs import Fit, MemoryOutputs, Outputs
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.runs.stored_panel import read_panel
from forecastlab.runs.stored_tables import TABLES_FILE, TableArchive, Tables, write_archive
from forecastlab.support.files import write_text
from forecastlab.support.settings import Settings

_MESSAGE_LISTS = ("notes", "warnings", "data_warnings")


def open_run(folder: Path, with_refit: bool = True) -> Run:
    path = folder / "result.json"
    if not path.is_file():
        raise UserError(
            f"{folder} is not a run folder: it has no result.json.", "Name one run inside a study's folder."
        )
    try:
        values = migrate_record(read_json(path), folder)
        values["refit"] = values["refit"] and with_refit
        archive = TableArchive(folder / ("refit" if values["refit"] else "model") / TABLES_FILE)
        tables = migrate_tables(archive, values, folder)
        outputs = FolderOutputs(
            folder, values["fingerprint"], values["files"], tables if values["has_forecast"] else None
        )
        own = {"name": folder.name.removeprefix(DELIVERED_PREFIX), "outputs": outputs, "status": values["status"]}
        return _reader().validate_python(values | values["messages"] | own)
    except KeyError as error:
        raise Damaged(path, f"it has no {error.args[0]}") from None
    except ValidationError as error:
        raise Damaged(path, f"its {error.errors()[0]['loc'][0]} is absent or wrong") from None
    except (TypeError, AttributeError) as error:
        raise Damaged(path, error) from None


def open_finished_run(folder: Path) -> Run:
    run = open_run(folder)
    if not run.finished:
        raise UserError(f"The run in {folder} is marked {run.status}.", "Name a finished run.")
    return run


def is_stored_in(folder: Path, run: Run) -> bool:
    """Whether the folder holds that very run, and not an earlier or a later making of it."""
    try:
        there = open_run(folder)
    except UserError:
        return False
    return (there.identity, there.finished_at, there.refit) == (run.identity, run.finished_at, run.refit)


def write_state(folder: Path, run: Run) -> None:
    """All that later commands read, but for the data and the tables."""
    outputs = run.outputs.in_memory()
    write_text(folder / "config.yaml", yaml.safe_dump(outputs.settings, sort_keys=False, allow_unicode=True))
    if outputs.fit:
        write_arrays(folder / "backtest.safetensors", outputs.forecasts)
        write_arrays(folder / "losses.safetensors", outputs.loss_sums)
        outputs.fit.model.write(folder / "model")
    if outputs.refit:
        outputs.refit.model.write(folder / "refit")
    write_record(folder, run)


def write_tables(folder: Path, run: Run, tables: Delivered) -> None:
    """Beside the model that gave them, so that a refit never stands with the tables of the backtest's fit."""
    write_archive(folder / ("refit" if run.refit else "model") / TABLES_FILE, tables)


def write_record(folder: Path, run: Run) -> None:
    """result.json comes last, and lists the size of each file of the state.

    Its `messages` are read back. Beside them stand the sentences, for people and their scripts.
    """
    values = {each.name: getattr(run, each.name) for each in fields(run)}
    messages: dict[str, Any] = {"reason": run.reason and to_stored(run.reason)}
    for key in _MESSAGE_LISTS:
        messages[key] = [to_stored(message) for message in values[key]]
        values[key] = [str(message) for message in values[key]]
    del values["name"], values["outputs"], values["reason"]
    derived: dict[str, Any] = {
        "error": run.reason and str(run.reason),
        "backtested": run.task.backtested,
        "ranked": run.ranked,
    }
    derived |= {"git": run.git and asdict(run.git)}
    sizes = {file.relative_to(folder).as_posix(): file.stat().st_size for file in state_files(folder)}
    write_json(
        folder / "result.json", values | derived | {"task": asdict(run.task), "messages": messages, "files": sizes}
    )


@cache
def _reader() -> TypeAdapter[Run]:
    return TypeAdapter(Run)


@dataclass(frozen=True, eq=False)
class FolderOutputs(Outputs):
    path: Path
    fingerprint: str
    sizes: dict[str, int]  # by file, as it was written
    tables: Tables | None

    @property
    def folder(self) -> Path:
        return self.path

    def check_whole(self) -> None:
        self._check_sizes("")
        if self.tables:
            self.tables.check_whole()

    def config(self) -> Settings:
        path = self.path / "config.yaml"
        try:
            return migrate_config(migrate_targets(yaml.safe_load(path.read_text("utf-8"))), self.path)
        except (FileNotFoundError, yaml.YAMLError, AttributeError, ValueError) as error:
            raise Damaged(path, type(error).__name__) from None

    def has_data(self) -> bool:
        return self._data.with_suffix(".json").exists()

    def panel(self) -> Panel:
        if not self.has_data():
            raise UserError(
                f"The run's data is not in {self._data.parent}.", "Keep the run beside its study's data folder."
            )
        return read_panel(self._data)

    def backtest(self, prefix: str) -> Columns:
        return read_arrays(self.path / "backtest.safetensors", prefix)

    def losses(self, prefix: str) -> Columns:
        return migrate_losses(read_arrays(self.path / "losses.safetensors", prefix))

    def saved_model(self, refit: bool) -> SavedModel:
        """Only its own files and the config must be whole."""
        stage = "refit" if refit else "model"
        self._check_sizes(f"{stage}/", "config.yaml")
        return SavedModel.read(self.path / stage)

    def table_names(self) -> tuple[str, ...]:
        return self.tables.names() if self.tables else ()

    def table_notes(self) -> tuple[Message, ...]:
        return self.tables.notes() if self.tables else ()

    def table(self, name: str) -> pd.DataFrame:
        assert self.tables is not None
        return self.tables.table(name)

    def in_memory(self) -> MemoryOutputs:
        config, panel, log = self.config(), self.panel() if self.has_data() else None, self.path / "log.txt"
        text = log.read_text("utf-8", errors="replace") if log.is_file() else ""
        if "model/state.json" not in self.sizes:
            return MemoryOutputs(config, panel, text)
        delivered = self.tables.delivered() if self.tables else None
        refit = Fit(self.saved_model(True), delivered) if "refit/state.json" in self.sizes else None
        fit = Fit(self.saved_model(False), None if refit else delivered)
        return MemoryOutputs(config, panel, text, self.backtest(""), self.losses(""), fit, refit)

    @property
    def _data(self) -> Path:
        """A study holds the data once for all its runs."""
        return self.path.resolve().parent / "data" / self.fingerprint

    def _check_sizes(self, *starting_with: str) -> None:
        for name, size in self.sizes.items():
            path = self.path / name
            if name.startswith(starting_with) and (not path.is_file() or path.stat().st_size != size):
                raise Damaged(path, f"it was written with {size:,} bytes")
