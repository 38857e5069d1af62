"""Short ways into the core, for tests."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from forecastlab.cli.command import Command
from forecastlab.cli.driver import run_grid, run_single
from forecastlab.cli.sources import ConfigFiles
from forecastlab.core.spec import RunSpec, data_source
from forecastlab.models.base import Model
from forecastlab.runs.folder_store import FolderStore
from forecastlab.workflows.aggregate import report_folder, report_of


@dataclass(frozen=True, eq=False)
class _SpecOfInstance(RunSpec):
    model: Model = None


def spec_of(config, panel=None, store=None, model=None):
    """`model` takes the place of the one that the config names. Without a panel, its data is read."""
    spec = RunSpec.of(config, panel or data_source(config["data"]).load(), store)
    if model is None:
        return spec
    return _SpecOfInstance(spec.panel, spec.task_settings, spec.model_settings, spec.options, spec.store, model=model)


def single_run(*arguments):
    """As the command line makes it."""
    command = Command(arguments)
    return run_single(command, command.jobs()[0])


def sweep(*arguments, config_dir=None):
    """Its studies, as the command line makes them before it draws."""
    command = Command(arguments, True, ConfigFiles.of(config_dir))
    return run_grid(command, command.shared, published=False)


def report_tables(*studies):
    """Their report, with its tables written into the first. It has no figures and no page."""
    report, scratch = report_of([FolderStore(study) for study in studies]), Path(mkdtemp())
    report.write_tables(scratch)
    report_folder(studies[0]).publish(scratch)
    scratch.rmdir()
    return report
