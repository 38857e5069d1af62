"""A study's folder: its runs, its data and the record of what was last asked for."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from forecastlab.data.panel import Panel
from forecastlab.runs.files import (
    Damaged,
    check_parts,
    read_json,
    read_parts,
    replace_folder,
    restore_folder,
    write_json,
    write_parts,
)
from forecastlab.runs.run import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Store:
    folder: Path

    def run_folders(self) -> list[Path]:
        return sorted(path.parent for path in self.folder.glob("*/result.json") if path.parent.name[0] != ".")

    def finished(self, name: str) -> Run | None:
        """The finished run of that name, if it is whole. A damaged one is to be repeated."""
        if not (self.folder / name / "result.json").exists():
            return None
        try:
            run = Run.open(self.folder / name)
            run.check_whole()
        except Damaged as error:
            log.warning("%s The run is repeated.", error.cause)
            return None
        return run if run.finished else None

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Keeps two processes from doing the same work. The system frees it when its holder dies."""
        (self.folder / ".locks").mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / ".locks" / name)
        try:
            held = lock.acquire(timeout=2)
        except Timeout:
            log.info("Waiting for another process, which is working on %s.", name)
            held = lock.acquire()
        with held:
            restore_folder(self.folder / name)
            yield

    def is_partial(self, name: str) -> bool:
        """True while the run is being written, and after its process was killed."""
        return (self.folder / ".partial" / name).exists()

    def checkpoint(self, name: str) -> Path:
        """Where a fit keeps its last epoch."""
        return self.folder / ".partial" / f"{name}.safetensors"

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """An empty folder that takes the run's place only once the block has ended well. Hold its lock."""
        scratch = self.folder / ".partial" / name
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        try:
            yield scratch
            replace_folder(scratch, self.folder / name)
            if self.finished(name):  # a job that ran out of time or memory keeps its epochs for the next try
                self.checkpoint(name).unlink(missing_ok=True)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def keep_data(self, panel: Panel) -> None:
        stem = self.folder / "data" / panel.fingerprint
        with self.lock(panel.fingerprint):
            try:
                check_parts(stem)
            except Damaged:
                for leftover in stem.parent.glob(f".*-{stem.name}.*"):
                    leftover.unlink()
                write_parts(stem, *panel.parts())

    def panel(self, fingerprint: str) -> Panel:
        return Panel.from_parts(*read_parts(self.folder / "data" / fingerprint))

    def request(self) -> dict[str, Any]:
        """What was last asked for: command, sweep, options (the `study` keys), tasks (their keys), runs, asked_at."""
        path = self.folder / "study.json"
        return read_json(path) if path.exists() else {}

    def record_request(self, request: dict[str, Any]) -> None:
        write_json(self.folder / "study.json", request)
