"""Study folders in, OUT/report out: `selection` decides, and `report` draws."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from forecastlab.errors import UserError
from forecastlab.report.build import Report
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.migrations.folders import files_of_report
from forecastlab.runs.store import Store
from forecastlab.runs.study_record import StudyRecord
from forecastlab.selection.collect import collect
from forecastlab.selection.decide import decide
from forecastlab.selection.delivered import winner_of
from forecastlab.support.output_folder import OutputFolder


class PublishedReport(NamedTuple):
    report: Report
    folder: Path

    @property
    def text(self) -> str:
        return self.report.text(self.folder)


def report_folder(study: Path) -> OutputFolder:
    return OutputFolder(study / "report", files_of_report)


def report_of(stores: Sequence[Store], record: StudyRecord | None = None) -> Report:
    """In memory: nothing is drawn."""
    return Report(decide(collect(stores, record)))


def aggregate(folders: list[Path]) -> PublishedReport:
    """Write the report of the studies in `folders` into the first of them."""
    stores = [FolderStore(folder) for folder in {folder.resolve(): folder for folder in folders}.values()]
    for store in stores:
        if not store.run_folders():
            raise UserError(f"{store.folder} holds no run.", "Name a study's folder: the `out` of its runs.")
        _replace_deleted_winners(store)
    first, home = FolderStore(folders[0]), report_folder(folders[0])
    with first.lock("report"), first.scratch("forecastlab-report") as scratch:
        report = report_of(stores)
        report.write(scratch)
        home.publish(scratch)
    return PublishedReport(report, home.path)


def _replace_deleted_winners(store: FolderStore) -> None:
    """So that `predict` uses the winner that the report names."""
    record = store.record()
    gone = [each for each in record.winners if not all(map(store.has_run, each.runs or ()))] if record else []
    if record and gone:
        rankings = {ranking.sample.task_key: ranking for ranking in collect([store]).rankings}
        left = [each for each in record.winners if each.task in rankings]
        winners = tuple(winner_of(rankings[each.task], each.chosen_at) if each in gone else each for each in left)
        store.write_record(replace(record, winners=winners))
