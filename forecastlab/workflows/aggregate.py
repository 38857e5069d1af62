"""Study folders in, OUT/report out: `selection` decides, and `report` draws."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from forecastlab.core.outlook import outlook_of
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


def write_report(report: Report, folder: Path) -> None:
    winner = report.study.delivered
    report.write(folder, outlook_of(winner) if winner else None)


def aggregate(folders: list[Path]) -> PublishedReport:
    """Write the report of the studies in `folders` into the first of them."""
    stores = [FolderStore(folder) for folder in {folder.resolve(): folder for folder in folders}.values()]
    for store in stores:
        if not store.run_folders():
            raise UserError(f"{store.folder} holds no run.", "Name a study's folder: the `out` of its runs.")
        _record_winners_anew(store)
    first, home = FolderStore(folders[0]), report_folder(folders[0])
    with first.lock("report"), first.scratch("forecastlab-report") as scratch:
        report = report_of(stores)
        write_report(report, scratch)
        home.publish(scratch)
    return PublishedReport(report, home.path)


def _record_winners_anew(store: FolderStore) -> None:
    """After runs were deleted or copied in, so that `predict` uses the winner that the report names."""
    with store.lock("study"):
        if (record := store.record()) is None or all(winner.runs is None for winner in record.winners):
            return
        study = collect([store])
        rankings = {ranking.sample.task_key: ranking for ranking in study.rankings}
        unreadable = {Path(run.run).name for run in study.left_out if run.status in ("damaged", "newer format")}
        winners = []
        for winner in record.winners:
            if winner.runs is None or unreadable & set(winner.runs):  # a damaged one is never passed over
                winners.append(winner)
            elif winner.task in rankings:
                winners.append(winner_of(rankings[winner.task], winner.chosen_at, winner.failed))
        if tuple(winners) != record.winners:
            store.write_record(replace(record, winners=tuple(winners)))
