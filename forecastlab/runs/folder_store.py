"""A study's folder: a folder for each run, each data set once, and study.json."""

import logging
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from forecastlab.data.panel import Panel
from forecastlab.errors import ForeignFile, UserError, reason_of
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.files import (
    FORMAT_VERSION,
    Damaged,
    NewerFormat,
    check_parts,
    read_json,
    write_json,
    write_parts,
)
from forecastlab.runs.folder import (
    DELIVERED_PREFIX,
    TABLE_FILES,
    finish_replacing,
    is_run_folder,
    outputs_in,
    replace_folder,
    retire,
    set_aside,
)
from forecastlab.runs.identity import digest
from forecastlab.runs.migrations.records import OldRun, migrate_study
from forecastlab.runs.outputs import Fit
from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.runs.stored_panel import read_panel, share_panel
from forecastlab.runs.stored_run import open_run, write_record, write_state, write_tables
from forecastlab.runs.study_record import LeftOut, StudyRecord, Winner
from forecastlab.support.code import conflicts, is_current
from forecastlab.support.files import discard

log = logging.getLogger(__name__)
_START_OF_STUDY_FILE = re.compile(rb'\{\s*"format_version": \d+,\s*"command"')
_HASH = "[0-9a-f]" * 10
_CODE_SUFFIX = re.compile(f"(?<=-{_HASH})-{_HASH}$")


@dataclass(frozen=True)
class FolderStore(Store):
    folder: Path

    # Runs

    def run_folders(self) -> list[Path]:
        return sorted(folder for folder in self.folder.glob("[!.]*") if is_run_folder(folder))

    def find(self, name: str) -> Run | None:
        """A damaged run is to be repeated."""
        for folder in self.versions(name):
            try:
                run = open_run(folder)
                if is_current(run.code):
                    run.outputs.check_whole()
                    return run
            except Damaged as error:
                log.warning("%s The run is repeated.", error.cause)
        return None

    def latest(self, run: Run) -> Run:
        return open_run(self.folder / run.name)

    def versions(self, name: str) -> Iterator[Path]:
        """The first has the plain name. Those that were made after an edit of the user's code add its hash."""
        if (self.folder / name / "result.json").exists():
            yield self.folder / name
            yield from sorted(path.parent for path in self.folder.glob(f"{name}-{_HASH}/result.json"))

    def runs(self, by_record_alone: bool = False) -> tuple[list[Run], list[LeftOut]]:
        runs, left_out = [], []
        for folder in self.run_folders():
            try:
                if not (folder / "result.json").exists():
                    raise Damaged(folder / "result.json", "there is no such file")
                run = open_run(folder)
                if not by_record_alone:
                    run.outputs.check_whole()
                runs.append(run)
            except Damaged as error:
                left_out.append(LeftOut(folder.name, "", None, "damaged", reason_of(error), str(folder)))
            except NewerFormat as error:
                left_out.append(LeftOut(folder.name, "", None, "newer format", reason_of(error), str(folder)))
        return runs, left_out

    def save(self, run: Run) -> Run:
        claimed, run = run.name, self._placed(run.in_memory())
        outputs, path = run.outputs.in_memory(), self.folder / run.name
        latest = outputs.refit or outputs.fit
        with self.scratch(f"{claimed}.new") as folder:
            write_state(folder, run)
            with self.publishing(folder) as files:
                (files / "log.txt").write_text(outputs.log, "utf-8", errors="replace")
                if (curve := run.curve()) is not None:
                    curve.to_csv(files / "curve.csv", index=False)
                if latest and (tables := latest.delivered()):
                    write_tables(folder, run, tables)
                    tables.write(files)
            self._mend(run.name)
            replace_folder(folder, path, self._place_if_delivered(run.name))
        if run.finished:  # a job that ran out of time or memory keeps its epochs for the next try
            discard(self.checkpoint(claimed))
        return open_run(path)

    def add_refit(self, run: Run, refit: Fit, log: str) -> Run:
        if run.refit:  # its record lists the sizes of the earlier one, so both must change at once
            outputs = run.outputs.in_memory()
            return self.save(replace(run, outputs=replace(outputs, refit=refit, log=outputs.log + log)))
        folder, run, tables = self.folder / run.name, replace(run, refit=True), refit.delivered()
        refit.model.write(folder / "refit")
        if tables:
            write_tables(folder, run, tables)
        with self.publishing(folder, replacing=TABLE_FILES) as files:
            earlier = (folder / "log.txt").read_bytes() if (folder / "log.txt").is_file() else b""
            (files / "log.txt").write_bytes(earlier + log.encode(errors="replace"))
            if tables:
                tables.write(files)
        write_record(folder, run)  # until here, the run has no refit
        return open_run(folder)

    def add_tables(self, run: Run, tables: Delivered) -> Run:
        folder = self.folder / run.name
        with self.publishing(folder, replacing=TABLE_FILES) as files:
            tables.write(files)
        write_tables(folder, run, tables)
        return open_run(folder)

    @contextmanager
    def publishing(self, run_folder: Path, replacing: tuple[str, ...] = ()) -> Iterator[Path]:
        """An empty folder whose files then join the run's outputs. Hold the run's claim."""
        with self.scratch(f"{run_folder.name}.files") as files:
            yield files
            outputs_in(run_folder).publish(files, replacing)

    def _placed(self, run: Run) -> Run:
        """A finished run of other code is never replaced: the new one gets a name of its own."""
        versions, identity = list(self.versions(run.name)), digest([run.identity, run.code])
        free = [folder.name for folder in versions if not _holds_other_code(folder, run)]
        if not versions or run.name in free:
            return run
        return replace(run, name=free[0] if free else f"{run.name}-{identity[:10]}", identity=identity)

    # Data

    def keep_data(self, panel: Panel) -> None:
        stem = self.folder / "data" / panel.fingerprint
        with self.lock(panel.fingerprint):
            try:
                check_parts(stem)
            except Damaged:
                for leftover in stem.parent.glob(f".{'[0-9a-f]' * 8}-{stem.name}.*"):  # of a write that was killed
                    discard(leftover)
                write_parts(stem, *panel.parts())
            share_panel(stem, panel)

    def panel(self, fingerprint: str) -> Panel:
        return read_panel(self.folder / "data" / fingerprint)

    # The study's record

    def record(self) -> StudyRecord | None:
        path = self.folder / "study.json"
        self.check_study_file()
        try:
            values = migrate_study(read_json(path) if path.exists() else None, self._run_facts)
            return None if values is None else TypeAdapter(StudyRecord).validate_python(values)
        except ValidationError as error:
            raise Damaged(path, error.errors()[0]["msg"]) from None

    def finish(self, record: StudyRecord) -> StudyRecord:
        with self.lock("study"):
            decided = record.tasks
            with suppress(Damaged):  # it is about to be replaced
                record = record.after(self.record())
            self.write_record(record)
            earlier = {name for each in record.winners if each.task not in decided for name in each.runs or ()}
            for kept in self.folder.glob(f"{DELIVERED_PREFIX}*-{_HASH}"):
                if (name := kept.name.removeprefix(DELIVERED_PREFIX)) not in earlier:
                    retire(kept, self.folder / name)
        return record

    def write_record(self, record: StudyRecord) -> None:
        write_json(self.folder / "study.json", asdict(record))

    def has_run(self, name: str) -> bool:
        return (self.folder / name).exists() or (self.folder / (DELIVERED_PREFIX + name)).exists()

    def runs_of(self, winner: Winner) -> list[Run]:
        runs = []
        for name in winner.runs or ():
            kept, folder = self.folder / (DELIVERED_PREFIX + name), self.folder / name
            if not self.has_run(name):
                raise UserError(
                    f"The study's winner, {winner.name}, is gone: there is no {folder}.",
                    "Repeat the study's command, or let python -m forecastlab.aggregate choose among the other runs.",
                )
            runs.append(open_run(kept if kept.exists() else folder, with_refit=name in winner.refitted))
        return runs

    def check_study_file(self) -> None:
        """Raise UserError where study.json is not ours. One of ours that was cut short may be replaced."""
        path = self.folder / "study.json"
        if not path.exists():
            return
        with path.open("rb") as file:
            start = file.read(64)
        if not (_START_OF_STUDY_FILE.match(start) or _is_cut_start(start)):
            raise ForeignFile(path)

    def _run_facts(self) -> list[OldRun]:
        runs, _ = self.runs(by_record_alone=True)
        return [OldRun(run.name, run.code, run.task_key, run.refit, run.finished_at) for run in runs]

    def _place_if_delivered(self, name: str) -> Path | None:
        """A winner goes on forecasting from there, until the command that replaces it has finished."""
        if (self.folder / name).exists():
            with suppress(Damaged):
                if (record := self.record()) and any(name in (winner.runs or ()) for winner in record.winners):
                    return self.folder / (DELIVERED_PREFIX + name)
        return None

    # Locks and unfinished work

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.check_study_file()
        name = f"command-{uuid.uuid4().hex}"
        try:
            with self.lock(name):
                yield
        finally:
            discard(self.folder / ".locks" / name)

    def is_in_use(self) -> bool:
        for path in self.folder.glob(".locks/command-*"):
            try:
                FileLock(path).acquire(timeout=0).lock.release()
            except Timeout:
                return True
        return False

    @contextmanager
    def claim(self, name: str) -> Iterator[None]:
        with self.lock(_CODE_SUFFIX.sub("", name)), self.scratch(name):
            self._mend(name)
            yield

    def _mend(self, name: str) -> None:
        """After a process that was killed while it replaced the run."""
        if set_aside(self.folder / name).exists():
            finish_replacing(self.folder / name, self._place_if_delivered(name))

    def is_claimed(self, name: str) -> bool:
        """True while the run is being made, and after its process was killed."""
        return (self.folder / ".partial" / name).exists()

    def checkpoint(self, name: str) -> Path:
        return self.folder / ".partial" / f"{name}.safetensors"

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """The system frees it when its holder dies."""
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
    def scratch(self, name: str) -> Iterator[Path]:
        """An empty folder that is removed after the block. Hold a lock for that name."""
        folder = self.folder / ".partial" / name
        discard(folder)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            discard(folder)


def _holds_other_code(folder: Path, run: Run) -> bool:
    try:
        there = open_run(folder)
    except Damaged:
        return False
    return there.finished and conflicts(there.code, run.code)


def _is_cut_start(content: bytes) -> bool:
    """Whether it is what remains of a study.json of ours that was cut within its first two lines."""
    starts = (f'{{\n "format_version": {version},\n "command"'.encode() for version in range(1, FORMAT_VERSION + 1))
    return any(start.startswith(content) for start in starts)
