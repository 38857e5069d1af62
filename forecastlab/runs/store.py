"""A study's folder: its runs, its data and the record of what was last asked for."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from forecastlab.data.panel import Panel
from forecastlab.errors import ForeignFile
from forecastlab.runs.files import (
    FORMAT_VERSION,
    Damaged,
    check_parts,
    read_json,
    read_parts,
    write_json,
    write_parts,
)
from forecastlab.runs.folder import finish_replacing, is_run_folder, replace_folder
from forecastlab.runs.migrations import migrate_panel
from forecastlab.runs.run import Run
from forecastlab.support.files import discard
from forecastlab.support.settings import StudySettings

log = logging.getLogger(__name__)
_START_OF_STUDY_FILE = re.compile(rb'\{\s*"format_version": \d+,\s*"command"')


@dataclass(frozen=True)
class Trial:
    """One proposal of a search."""

    values: dict[str, Any]  # of the searched keys
    run: str | None = None  # the name of its folder
    refusal: str | None = None  # why it has no run


@dataclass(frozen=True)
class StudyRecord:
    """What was last asked for in a study's folder. It is stored as study.json."""

    command: str = ""
    sweep: str | None = None
    options: StudySettings = field(default_factory=StudySettings)
    tasks: tuple[str, ...] = ()  # their keys; the last is the report's headline
    runs: tuple[str, ...] = ()  # the names of their folders
    asked_at: str = ""
    trials: tuple[Trial, ...] = ()  # of the latest search, in order


@dataclass(frozen=True)
class Store:
    folder: Path

    def run_folders(self) -> list[Path]:
        return sorted(folder for folder in self.folder.glob("[!.]*") if is_run_folder(folder))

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
            yield

    @contextmanager
    def lock_run(self, name: str) -> Iterator[None]:
        with self.lock(name):
            finish_replacing(self.folder / name)
            yield

    def is_partial(self, name: str) -> bool:
        """True while the run is being written, and after its process was killed."""
        return (self.folder / ".partial" / name).exists()

    def checkpoint(self, name: str) -> Path:
        """Where a fit keeps its last epoch."""
        return self.folder / ".partial" / f"{name}.safetensors"

    @contextmanager
    def scratch(self, name: str) -> Iterator[Path]:
        """An empty folder that is removed after the block. Hold the lock of that name."""
        folder = self.folder / ".partial" / name
        discard(folder)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            discard(folder)

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """An empty folder that takes the run's place only once the block has ended well. Hold the run's lock."""
        with self.scratch(name) as folder:
            yield folder
            replace_folder(folder, self.folder / name)
        if self.finished(name):  # a job that ran out of time or memory keeps its epochs for the next try
            discard(self.checkpoint(name))

    def keep_data(self, panel: Panel) -> None:
        stem = self.folder / "data" / panel.fingerprint
        with self.lock(panel.fingerprint):
            try:
                check_parts(stem)
            except Damaged:
                for leftover in stem.parent.glob(f".{'[0-9a-f]' * 8}-{stem.name}.*"):  # of a write that was killed
                    discard(leftover)
                write_parts(stem, *panel.parts())

    def panel(self, fingerprint: str) -> Panel:
        return migrate_panel(*read_parts(self.folder / "data" / fingerprint))

    def request(self) -> StudyRecord:
        path = self.folder / "study.json"
        if not path.exists():
            return StudyRecord()
        self.check_study_file()
        try:
            return TypeAdapter(StudyRecord).validate_python(read_json(path))
        except ValidationError as error:
            raise Damaged(path, error.errors()[0]["msg"]) from None

    def record_request(self, request: StudyRecord) -> None:
        self.check_study_file()
        write_json(self.folder / "study.json", asdict(request))

    def check_study_file(self) -> None:
        """Raise UserError where study.json is not ours. One of ours that was cut short may be replaced."""
        path = self.folder / "study.json"
        if not path.exists():
            return
        with path.open("rb") as file:
            start = file.read(64)
        if not (_START_OF_STUDY_FILE.match(start) or _is_cut_start(start)):
            raise ForeignFile(path)


def _is_cut_start(content: bytes) -> bool:
    """Whether it is what remains of a study.json of ours that was cut within its first two lines."""
    starts = (f'{{\n "format_version": {version},\n "command"'.encode() for version in range(1, FORMAT_VERSION + 1))
    return any(start.startswith(content) for start in starts)
