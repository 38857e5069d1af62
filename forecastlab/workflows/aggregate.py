"""Run folders in, OUT/report out: `selection` decides, and `report` draws."""

from pathlib import Path

from forecastlab.report.build import Report, write_report
from forecastlab.report.folders import report_folder
from forecastlab.runs.store import Store
from forecastlab.selection.collect import check_folders, collect
from forecastlab.selection.decide import decide


def build_report(folders: list[Path]) -> Report:
    """Write the report of the studies in `folders` into the first of them."""
    check_folders(folders)
    store, home = Store(folders[0]), report_folder(folders[0])
    # Runs are read under the lock, so that of two sweeps in one folder the later report misses neither's.
    with store.lock("report"), store.scratch("forecastlab-report") as scratch:
        report = write_report(decide(collect(folders)), scratch, home.path)
        home.publish(scratch)
    return report
