"""From composed configs to calls of the core, and from what it returns to files and lines."""

import json
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from forecastlab.cli.command import Command
from forecastlab.cli.config import Composed, Composer
from forecastlab.cli.study_folder import study_folder
from forecastlab.core.compare import compare_specs, run
from forecastlab.core.conclusion import Study
from forecastlab.core.executor import Executor
from forecastlab.core.spec import Options, RunSpec, check, data_source
from forecastlab.data.panel import Panel
from forecastlab.errors import UserError
from forecastlab.execution.launching import BasicLauncher, Composition, Launching, store_of
from forecastlab.execution.workers import Workers
from forecastlab.runs.folder import is_run_folder
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.migrations.records import migrate_targets
from forecastlab.runs.run import Run
from forecastlab.support.out import check_out
from forecastlab.support.settings import JobSettings, build
from forecastlab.workflows.publish import check_study_folder, publish, publish_run, run_lines

log = logging.getLogger(__name__)


def run_single(command: Command, job: Composed) -> Run:
    """Raises the cause where it does not finish."""
    if command.shared.hydra.runtime.choices["hydra/launcher"] != "basic":
        raise UserError("A launcher runs sweeps only.", "Add --multirun, even for one job.")
    (spec,) = Specs(command).of([job])
    with resumable([spec]):
        (made,) = run(spec.panel, spec.task_settings, spec.model_settings, spec.store, spec.options).runs.values()
        publish_run(store_of(spec), made)
    log.info("\n".join(run_lines(made)))
    return made


def run_grid(command: Command, config: DictConfig, callbacks: Any = None, published: bool = True) -> list[Study]:
    """`config` is the one that Hydra composed for the whole sweep."""
    jobs, maker = command.jobs(), Specs(command)
    specs = maker.of(jobs)
    executor = executor_for(jobs, Launching(config, maker.compositions, callbacks or Callback()))
    for key in dict.fromkeys(key for job in jobs for key in job.absent):
        log.info("%s applies only to the %s choices that have it.", key, key.partition(".")[0])
    with resumable(specs), closing(executor):
        studies = compare_specs(specs, executor)
        if published:
            publish_each(studies, executor)
    return studies


def publish_each(studies: list[Study], executor: Executor) -> None:
    for study in (study for study in studies if study.record):
        log.info("\n%s", publish(study, executor.cores).text)


class Specs:
    """Makes a command's specs. They share the reading of their data."""

    def __init__(self, command: Command) -> None:
        self.command = command
        self.compositions: dict[int, Composition] = {}
        self._panels: dict[str, Panel] = {}

    def of(self, jobs: list[Composed]) -> list[RunSpec]:
        """Raises a mistake in any job's settings before any data is read."""
        if is_run_folder(self.command.files.main):  # a stored run is being repeated
            jobs = [job._replace(settings=migrate_targets(job.settings)) for job in jobs]
        for job in jobs:
            check(job.settings)
        for out in {str(job.settings.get("out") or "") for job in jobs}:
            check_out(out)
        if self.command.sweeping:
            for folder in {self.folder(job) for job in jobs}:
                check_study_folder(folder)
        return list(map(self._spec, jobs))

    def folder(self, job: Composed) -> Path:
        return study_folder(job.settings, self.command.sweep)

    def panel(self, job: Composed) -> Panel:
        key = json.dumps(job.settings["data"])
        if key not in self._panels:
            self._panels[key] = data_source(job.settings["data"]).load()
        return self._panels[key]

    def _spec(self, job: Composed) -> RunSpec:
        command, number = self.command, len(self.compositions)
        self.compositions[number] = Composition(job.arguments, job.choices)
        options = Options.of(job.settings, str(command), command.sweep, command.started)
        spec = RunSpec.of(job.settings, self.panel(job), FolderStore(self.folder(job)), options)
        return replace(spec, number=number, varied=job.varied)


def executor_for(jobs: list[Composed], launching: Launching) -> Executor:
    counts = {build(JobSettings, {"jobs": job.settings.get("jobs", 1)}, "").jobs for job in jobs}
    if len(counts) > 1:
        raise UserError("jobs cannot be swept.", "Give jobs one value.")
    count, hydra = counts.pop(), launching.config.hydra
    if hydra.runtime.choices["hydra/launcher"] == "basic":
        if count == 1:
            return BasicLauncher(launching)
        hydra.launcher = Composer().compose(["hydra/launcher=joblib"]).hydra.launcher
    return Workers(launching, count)


@contextmanager
def resumable(specs: list[RunSpec]) -> Iterator[None]:
    """Ctrl-C within the block says how to resume. A search adds to `specs` as it goes."""
    try:
        yield
    except KeyboardInterrupt:
        if not specs:
            raise
        folders, options = ", ".join(dict.fromkeys(str(store_of(spec).folder) for spec in specs)), specs[0].options
        how = "the same command without force=true" if options.job.force else f"again: {options.command}"
        raise KeyboardInterrupt(f"Finished runs are kept in {folders}.\nTo resume, run {how}") from None
