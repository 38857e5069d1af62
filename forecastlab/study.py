"""What follows a sweep's jobs, in the parent process: blend, refit, aggregate."""

from forecastlab.runs.run import Run
from forecastlab.runs.store import Store
from forecastlab.settings import Settings


def conclude(store: Store, jobs: list[tuple[Settings, Run]]) -> None:
    """`jobs` are the settings and the run of each job that left one, finished or not."""
    from forecastlab.report.build import build_report

    print(build_report([store.folder]).text)
