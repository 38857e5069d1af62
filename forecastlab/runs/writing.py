"""The files of a run's folder, as they are written. `Run` reads them."""

import logging
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from forecastlab.data.forecast import Forecast
from forecastlab.runs.files import write_arrays, write_json
from forecastlab.runs.folder import EDITABLE_FILES, run_files
from forecastlab.runs.record import RunRecord
from forecastlab.support.files import file_hash, write_text
from forecastlab.support.logs import listening
from forecastlab.support.settings import Settings

_DOUBLE_PRECISION_CELLS = 4_000_000  # larger backtests are stored as float32


def write_backtest(folder: Path, forecasts: dict[str, Forecast], losses: dict[str, Any], large: bool) -> None:
    most = 0 if large else _DOUBLE_PRECISION_CELLS
    arrays = {
        f"{split}.{name}": values if values.size <= most or name not in forecast.arrays else values.astype(np.float32)
        for split, forecast in forecasts.items()
        for name, values in forecast.to_stored().items()
    }
    write_arrays(folder / "backtest.safetensors", arrays)
    sums = {
        f"{split}.{axis}.{loss}": values
        for split, axes in losses.items()
        for axis, by_loss in axes.items()
        for loss, values in by_loss.items()
    }
    write_arrays(folder / "losses.safetensors", sums)


def write_config(folder: Path, settings: Settings) -> None:
    write_text(folder / "config.yaml", yaml.safe_dump(settings, sort_keys=False, allow_unicode=True))


def seal(folder: Path, record: RunRecord) -> None:
    """result.json comes last, and lists the size of every file that a later command reads."""
    files = {
        file.relative_to(folder).as_posix(): file.stat().st_size
        for file in run_files(folder)
        if file.name not in ("result.json", "log.txt", "forecast.png")
    }
    hashes = {name: file_hash(folder / name) for name in EDITABLE_FILES if (folder / name).is_file()}
    sealed = replace(record, files=files, hashes=hashes, finished_at=datetime.now(UTC).isoformat())
    write_json(folder / "result.json", sealed.to_json())


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        raise  # a full disk ends the run with one message, where logging would print a traceback for each line


@contextmanager
def logging_to(folder: Path) -> Iterator[None]:
    with closing(_LogFile(folder / "log.txt", encoding="utf-8", errors="replace")) as handler:
        thread = threading.get_ident()
        handler.addFilter(lambda _: threading.get_ident() == thread)  # another thread's lines are not this run's
        with listening(handler, logging.DEBUG):
            yield
