"""A result's folder and report. One that was made in memory gets temporary ones when they are first asked for."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.run import Run
from forecastlab.runs.stored_run import is_stored_in
from forecastlab.runs.study_record import StudyRecord
from forecastlab.support.logs import own_log
from forecastlab.workflows.publish import explain_winner, publish_report, publish_run


@dataclass(eq=False)
class StudyFiles:
    runs: list[Run]  # all that a temporary study is to hold
    record: StudyRecord | None = None
    report_folder: Path | None = None  # where its report has been written
    _page: bytes | None = None  # that report, in a pickle
    _folders: dict[str, Path] = field(default_factory=dict)  # by run, where they lay before they were pickled
    _scratch: TemporaryDirectory[str] | None = None  # it removes its folder once no result refers to it

    def folder_of(self, run: Run) -> Path:
        if run.folder:
            return run.folder
        if (folder := self._folders.get(run.name)) and is_stored_in(folder, run):
            return folder
        with own_log():
            store = self._temporary_store()
            publish_run(store, run)
        return store.folder / run.name

    def report(self) -> Path:
        page = self.report_folder and self.report_folder / "report.html"
        if page and (self._page is None or (page.is_file() and page.read_bytes() == self._page)):
            return page
        with own_log():
            store = self._temporary_store()
            if self._page is None:
                assert self.record is not None
                explain_winner(store, self.record)
                self.report_folder = publish_report(store, self.record).folder
            else:
                self.report_folder = store.folder / "report"
                self.report_folder.mkdir(exist_ok=True)
                (self.report_folder / "report.html").write_bytes(self._page)
        return self.report_folder / "report.html"

    def _temporary_store(self) -> FolderStore:
        if self._scratch is None:
            scratch = TemporaryDirectory(prefix="forecastlab-", ignore_cleanup_errors=True)
            store = FolderStore(Path(scratch.name))
            for run in self.runs:
                if run.has_data:
                    store.keep_data(run.panel())
                store.save(run)
            if self.record:
                store.finish(self.record)
            self._scratch = scratch
        return FolderStore(Path(self._scratch.name))

    def __getstate__(self) -> dict[str, Any]:
        """It must work on another machine, and without the folder."""
        page, kept = self._page, replace(self, _scratch=None)
        if page is None and self.report_folder and (self.report_folder / "report.html").is_file():
            page = (self.report_folder / "report.html").read_bytes()
        folders = self._folders | {run.name: run.folder for run in self.runs if run.folder}
        return vars(replace(kept, runs=[run.in_memory() for run in self.runs], _page=page, _folders=folders))
