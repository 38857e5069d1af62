"""A stored run, read lazily from its folder."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import yaml
from pydantic import ValidationError

from forecastlab.data.forecast import Forecast
from forecastlab.data.launches import Launches
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.runs.delivered import file_name, read_table
from forecastlab.runs.files import Damaged, read_arrays, read_json, read_parts
from forecastlab.runs.migrations import migrate_config, migrate_panel, migrate_record
from forecastlab.runs.record import RunRecord
from forecastlab.runs.saved_model import SavedModel
from forecastlab.support.settings import Settings
from forecastlab.support.targets import with_stable_names


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    record: RunRecord

    @staticmethod
    def open(folder: Path) -> "Run":
        path = folder / "result.json"
        if not path.is_file():
            raise UserError(
                f"{folder} is not a run folder: it has no result.json.",
                "Name one run inside a study's folder.",
            )
        values = read_json(path)
        try:
            return Run(folder, RunRecord.from_json(migrate_record(values)))
        except KeyError as error:
            raise Damaged(path, f"it has no {error.args[0]}") from None
        except ValidationError as error:
            raise Damaged(path, f"its {error.errors()[0]['loc'][0]} is absent or wrong") from None
        except (TypeError, AttributeError) as error:
            raise Damaged(path, error) from None

    @staticmethod
    def open_finished(folder: Path) -> "Run":
        run = Run.open(folder)
        if not run.finished:
            raise UserError(f"The run in {folder} is marked {run.record.status}.", "Name a finished run.")
        return run

    @property
    def finished(self) -> bool:
        return self.record.status == "finished"

    @property
    def task(self) -> Task:
        return self.record.task

    @property
    def has_forecast(self) -> bool:
        return "forecast.csv" in self.record.files

    def score(self, split: str, metric: str | None = None) -> float | None:
        return self.record.metrics.get(split, {}).get(metric or self.task.metric)

    def check_whole(self, starting_with: tuple[str, ...] = ("",)) -> None:
        """Raise Damaged where a file no longer has the size that it was written with."""
        for name, size in self.record.files.items():
            path = self.folder / name
            if name.startswith(starting_with) and (not path.is_file() or path.stat().st_size != size):
                raise Damaged(path, f"it was written with {size:,} bytes")

    def config(self) -> Settings:
        path = self.folder / "config.yaml"
        try:
            return migrate_config(with_stable_names(yaml.safe_load(path.read_text("utf-8"))), self.folder)
        except (FileNotFoundError, yaml.YAMLError, AttributeError, ValueError) as error:
            raise Damaged(path, type(error).__name__) from None

    def saved_model(self, refit: bool = False) -> SavedModel:
        """The backtest's model, or the one fitted on all rows. Only its own files and the config must be whole."""
        stage = "refit" if refit else "model"
        self.check_whole((f"{stage}/", "config.yaml"))
        return SavedModel.read(self.folder / stage)

    @property
    def data_folder(self) -> Path:
        """Where the study holds the data once for all its runs."""
        return self.folder.resolve().parent / "data"

    @property
    def has_data(self) -> bool:
        return (self.data_folder / f"{self.record.fingerprint}.json").exists()

    def panel(self) -> Panel:
        if not self.has_data:
            raise UserError(
                f"The run's data is not in {self.data_folder}.", "Keep the run beside its study's data folder."
            )
        return migrate_panel(*read_parts(self.data_folder / self.record.fingerprint))

    def launches(self) -> Launches | None:
        """Those of its own plan, if its data is at hand."""
        return self.panel().launches if self.has_data else None

    def losses(self, split: str, axis: str) -> Columns:
        """Loss sums along `origin`, `step` or `series`, for `evaluation.metrics.metric`."""
        return read_arrays(self.folder / "losses.safetensors", f"{split}.{axis}.")

    def backtest_splits(self) -> list[str]:
        """Those that it holds forecasts for. Forecasts made elsewhere cover scored splits only."""
        return [
            split for split in self.task.backtest_splits() if self.record.looks_ahead or split in self.record.metrics
        ]

    def backtest(self, split: str) -> Forecast:
        """As the model gave it, at `task.origins(panel, split)`: `evaluation.backtest` makes distributions of it."""
        return Forecast.from_stored(read_arrays(self.folder / "backtest.safetensors", f"{split}."))

    def backtests(self) -> dict[str, Forecast]:
        return {split: self.backtest(split) for split in self.backtest_splits()}

    def curve(self) -> pd.DataFrame | None:
        """By epoch: epoch, train_loss, validation (empty where it was not measured)."""
        path = self.folder / "curve.csv"
        return pd.read_csv(path) if path.exists() else None

    def table(self, name: str) -> pd.DataFrame | None:
        """One of those of `Delivered`, with ids and times as the text that was written."""
        return read_table(self.folder, name) if file_name(name) in self.record.files else None

    def forecast(self) -> pd.DataFrame | None:
        return self.table("forecast")
