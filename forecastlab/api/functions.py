"""The commands as Python functions: a DataFrame in, DataFrames out."""

import logging
import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from forecastlab.api import settings as api_settings
from forecastlab.api.files import StudyFiles
from forecastlab.api.frames import FrameTypes, table_source
from forecastlab.api.results import Comparison, Result
from forecastlab.core import compare as core
from forecastlab.core.executor import Executor, Processes
from forecastlab.core.spec import Options, check
from forecastlab.data.panel import Panel
from forecastlab.data.task_settings import TaskSettings
from forecastlab.errors import UserError
from forecastlab.models.base import Model, settings_of
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.store import MemoryStore, Store
from forecastlab.selection.track_record import best_baseline
from forecastlab.support.logs import own_log, printing
from forecastlab.support.out import check_out
from forecastlab.support.settings import Settings, build, json_values
from forecastlab.workflows.aggregate import report_of
from forecastlab.workflows.publish import check_study_folder, publish, publish_run, run_lines
from forecastlab.workflows.stored import open_candidate

log = logging.getLogger(__name__)


def run(
    frame: pd.DataFrame,
    model: str | Model,
    *,
    horizon: int | None = None,
    future: pd.DataFrame | None = None,
    edges: pd.DataFrame | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    verbose: bool = False,
) -> Result:
    """Backtest one model on `frame`, and forecast the `horizon` steps after its end.

    `frame` is read as a file is: long or wide, with its time in a column or in the index. `model` is a name such
    as `"ets"`, or an instance of your own model. `future` holds the coming values of known-future columns, and
    `edges` a graph.

    `settings` takes any other key but Hydra's own, as in `{"data.target": "sales"}`. `out` names a folder for the
    results. Without it, they stay in memory. `verbose` prints what the command would print.
    """
    if not isinstance(model, str | Model):
        raise UserError(f"{model!r} is not a model.", 'Give a name such as "dense", or an instance of your own model.')
    values = _values("run", settings, horizon)
    configs = api_settings.configs([model if isinstance(model, str) else settings_of(model)], values)
    with printing() if verbose else own_log():
        call = f"run on a DataFrame, with { ({'model': configs[0]['model']['name']} | values) }"
        panel, task, options, store = _inputs(configs, call, None, out, frame=frame, future=future, edges=edges)
        study = core.run(panel, task, configs[0]["model"], store, options)
        (made,) = study.runs.values()
        if isinstance(store, FolderStore):
            publish_run(store, made)
        log.info("\n".join(run_lines(made)))
    result = Result(Candidate.of_run(made), FrameTypes.of(frame, panel), StudyFiles([made], study.record), None)
    for text in result.warnings:
        warnings.warn(text, stacklevel=2)
    return result


def compare(
    frame: pd.DataFrame,
    *,
    horizon: int | None = None,
    models: Sequence[str] | None = None,
    pretrained: bool = False,
    future: pd.DataFrame | None = None,
    edges: pd.DataFrame | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    verbose: bool = False,
) -> Comparison:
    """Backtest the models that suit `frame`, and forecast with their ensemble, as `sweep=compare` does.

    `pretrained=True` adds `chronos2`, and `models` replaces the whole list of models. The other arguments are as
    for `run`. A model that fails gives a warning, and the others go on.
    """
    name, values = "compare_pretrained" if pretrained else "compare", _values("compare", settings, horizon)
    sweep = api_settings.Sweep.named(name)
    names = sweep.models if models is None else models.split(",") if isinstance(models, str) else list(models)
    if not names:
        raise UserError("models is empty.", "Name some, or leave it out for the usual candidates.")
    pictures = {} if out is not None else {"study.pictures": False}
    configs = api_settings.configs([str(each).strip() for each in names], pictures | values, sweep.keys)

    with printing() if verbose else own_log(), ExitStack() as to_close:
        call = f"compare on a DataFrame, with { ({'sweep': name, 'model': ','.join(names)} | values) }"
        panel, task, options, store = _inputs(configs, call, name, out, frame=frame, future=future, edges=edges)
        executor = Processes(options.job.jobs) if options.job.jobs > 1 else Executor()
        to_close.callback(executor.close)
        seeds = [options.job.seed] if "seed" in values else sweep.seeds
        study = core.compare(panel, task, [config["model"] for config in configs], executor, store, options, seeds)

        failures = [f"{spec.label} failed: {run.reason}" for spec, run in study.runs.items() if run.status == "failed"]
        if study.record is None:
            raise UserError(*failures[0].splitlines()[:2])
        if study.winner is None:
            raise UserError("No candidate can supply a forecast.", "Add a model that is not `external` to `models`.")
        report, folder = publish(study, executor.cores) if out is not None else (report_of([store], study.record), None)
        log.info("\n%s", text := report.text(folder))

    files = StudyFiles(list(study.runs.values()) if out is None else study.winner.runs, study.record, folder)
    winner = Result(study.winner, FrameTypes.of(frame, panel), files, report.tasks[0].ranking.best_baseline)
    for warning in (*winner.warnings, *report.warnings, *failures, *study.failures):
        warnings.warn(str(warning), stacklevel=2)
    return Comparison(winner, report.tables["leaderboard"], report.tables["comparisons"], text, report.answer)


def load(folder: str | os.PathLike[str]) -> Result:
    """The run in a run's folder, or the winner in a study's folder."""
    candidate, doubts = open_candidate(Path(folder).expanduser().absolute())
    for stored in candidate.runs:
        stored.outputs.check_whole()
    for warning in doubts:
        warnings.warn(str(warning), stacklevel=2)
    return Result(candidate, FrameTypes(), StudyFiles(candidate.runs), best_baseline(candidate))


class _Inputs(NamedTuple):
    panel: Panel
    task: TaskSettings
    options: Options
    store: Store


def _values(function: str, settings: Mapping[str, Any] | None, horizon: int | None) -> Settings:
    values = json_values({**(settings or {}), **({} if horizon is None else {"task.horizon": horizon})})
    api_settings.check_keys(values, function)
    return values


def _inputs(
    configs: list[Settings], call: str, sweep: str | None, out: str | os.PathLike[str] | None, **frames: pd.DataFrame
) -> _Inputs:
    """What the configs share. Every setting is checked before the frames are read."""
    for config in configs:
        check(config)
    folder = None if out is None else Path(out).expanduser().absolute()
    if folder:
        check_out(str(folder))
    if folder and sweep:
        check_study_folder(folder)
    config = configs[0] | {"out": folder and str(folder)}
    options = Options.of(config, f"# From Python: forecastlab.{call}", sweep)
    panel = table_source(config["data"], **frames).read_frame(frames["frame"], frames["future"], frames["edges"])
    return _Inputs(
        panel, build(TaskSettings, config["task"], "task"), options, FolderStore(folder) if folder else MemoryStore()
    )
