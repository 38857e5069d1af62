"""Where a study's runs are kept and found, with the record of what it delivers. This one keeps them in memory."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from forecastlab.data.panel import Panel
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.outputs import Fit
from forecastlab.runs.run import Run
from forecastlab.runs.study_record import LeftOut, StudyRecord, Winner
from forecastlab.support.code import is_current


class Store(ABC):
    def in_use(self) -> AbstractContextManager[None]:
        """Around a whole command."""
        return nullcontext()

    def claim(self, name: str) -> AbstractContextManager[None]:
        """Around the making of a run and each change to it, so that two processes never do the same work."""
        return nullcontext()

    def checkpoint(self, name: str) -> Path | None:
        """Where a fit may keep its last epoch."""
        return None

    def keep_data(self, panel: Panel) -> None:  # noqa: B027 (a run in memory holds its own)
        """Before its runs are saved."""

    def finished(self, name: str) -> Run | None:
        run = self.find(name)
        return run if run and run.finished else None

    @abstractmethod
    def find(self, name: str) -> Run | None:
        """The whole run that was made under that name, with the user's code as it is now."""

    @abstractmethod
    def latest(self, run: Run) -> Run:
        """With what has been added to it since."""

    @abstractmethod
    def save(self, run: Run) -> Run:
        """Returns it as the store now holds it, as the next two do."""

    @abstractmethod
    def add_refit(self, run: Run, refit: Fit, log: str) -> Run: ...

    @abstractmethod
    def add_tables(self, run: Run, tables: Delivered) -> Run: ...

    @abstractmethod
    def runs(self, by_record_alone: bool = False) -> tuple[list[Run], list[LeftOut]]:
        """All that can be read, and why the others cannot. `by_record_alone` spares the check of their outputs."""

    @abstractmethod
    def record(self) -> StudyRecord | None:
        """Of the last command that finished."""

    @abstractmethod
    def finish(self, record: StudyRecord) -> StudyRecord:
        """Put it in the last one's place, all at once. Returns it with what it takes over from that one."""

    @abstractmethod
    def runs_of(self, winner: Winner) -> list[Run]:
        """As they were when it was recorded. Raises UserError where one is gone."""


class MemoryStore(Store):
    def __init__(self, *runs: Run) -> None:
        self._runs = {run.name: run for run in runs}
        self._record: StudyRecord | None = None

    def find(self, name: str) -> Run | None:
        run = self._runs.get(name)
        return run if run and is_current(run.code) else None

    def latest(self, run: Run) -> Run:
        return self._runs[run.name]

    def save(self, run: Run) -> Run:
        self._runs[run.name] = run
        return run

    def add_refit(self, run: Run, refit: Fit, log: str) -> Run:
        outputs = run.outputs.in_memory()
        return self.save(replace(run, refit=True, outputs=replace(outputs, refit=refit, log=outputs.log + log)))

    def add_tables(self, run: Run, tables: Delivered) -> Run:
        outputs, fit = run.outputs.in_memory(), Fit(run.saved_model(run.refit), tables)
        return self.save(replace(run, outputs=replace(outputs, refit=fit) if run.refit else replace(outputs, fit=fit)))

    def runs(self, by_record_alone: bool = False) -> tuple[list[Run], list[LeftOut]]:
        return [self._runs[name] for name in sorted(self._runs)], []

    def record(self) -> StudyRecord | None:
        return self._record

    def finish(self, record: StudyRecord) -> StudyRecord:
        self._record = record.after(self._record)
        return self._record

    def runs_of(self, winner: Winner) -> list[Run]:
        return [self._runs[name] for name in winner.runs or ()]
