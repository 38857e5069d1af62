"""A stored run, read lazily from its folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.runs.files import Damaged, read_arrays, read_json, read_parts
from forecastlab.support.settings import Settings


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    result: dict[str, Any]  # result.json; docs/runs.md lists its keys

    @staticmethod
    def open(folder: Path) -> "Run":
        if not (folder / "result.json").is_file():
            raise UserError(
                f"{folder} is not a run folder: it has no result.json.",
                "Name one run inside a study's folder.",
            )
        result = read_json(folder / "result.json")
        if "status" not in result:
            raise Damaged(folder / "result.json", "it has no status")
        return Run(folder, result)

    @staticmethod
    def open_finished(folder: Path) -> "Run":
        run = Run.open(folder)
        if not run.finished:
            raise UserError(f"The run in {folder} is marked {run.result['status']}.", "Name a finished run.")
        return run

    @property
    def finished(self) -> bool:
        return self.result["status"] == "finished"

    @property
    def task(self) -> Task:
        return Task(**self.result["task"] | {"quantiles": tuple(self.result["task"]["quantiles"])})

    def score(self, split: str, metric: str | None = None) -> float | None:
        return self.result["metrics"].get(split, {}).get(metric or self.result["task"]["metric"])

    def check_whole(self) -> None:
        """Raise Damaged where a file no longer has the size that it was written with."""
        for name, size in self.result.get("files", {}).items():
            path = self.folder / name
            if not path.is_file() or path.stat().st_size != size:
                raise Damaged(path, f"it was written with {size:,} bytes")

    def config(self) -> Settings:
        path = self.folder / "config.yaml"
        try:
            return dict(yaml.safe_load(path.read_text("utf-8")))
        except (FileNotFoundError, yaml.YAMLError, TypeError, ValueError) as error:
            raise Damaged(path, type(error).__name__) from None

    def panel(self) -> Panel:
        """The data, which the study's folder holds once for all its runs."""
        stem = self.folder.resolve().parent / "data" / self.result["fingerprint"]
        if not stem.with_suffix(".json").exists():
            raise UserError(f"The run's data is not in {stem.parent}.", "Keep the run beside its study's data folder.")
        return Panel.from_parts(*read_parts(stem))

    def losses(self, split: str, axis: str) -> Columns:
        """Loss sums along `origin`, `step` or `series`, for `evaluation.metrics.metric`."""
        return read_arrays(self.folder / "losses.safetensors", f"{split}.{axis}.")

    def backtest(self, split: str) -> Forecast:
        """As the model gave it, at `task.origins(panel, split)`: `evaluation.backtest` adds intervals and clips."""
        arrays = read_arrays(self.folder / "backtest.safetensors", f"{split}.")
        return Forecast(arrays["mean"], arrays.get("quantiles"))

    def curve(self) -> pd.DataFrame | None:
        """By epoch: epoch, train_loss, validation (empty where it was not measured)."""
        return self._table("curve.csv")

    def forecast(self) -> pd.DataFrame | None:
        """forecast.csv, with ids and times as the text that was written."""
        values = {"mean", *(f"q{level}" for level in self.task.quantiles)}
        table = self._table("forecast.csv", dtype=str, keep_default_na=False)
        return None if table is None else table.astype(dict.fromkeys(values, float))

    def _table(self, name: str, **options: Any) -> pd.DataFrame | None:
        path = self.folder / name
        return pd.read_csv(path, **options) if path.exists() else None
