"""The commands as Python functions: a DataFrame in, DataFrames out."""

import dataclasses
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from forecastlab.api.frames import FrameTypes, plain, table_source
from forecastlab.api.packing import Scratch, new_scratch
from forecastlab.api.results import Comparison, Result
from forecastlab.cli import driver
from forecastlab.cli.arguments import quoted
from forecastlab.cli.console import printing
from forecastlab.cli.request import Request
from forecastlab.errors import UserError
from forecastlab.models.base import Model
from forecastlab.runs.candidate import Candidate
from forecastlab.support.logs import own_log
from forecastlab.workflows.plan import check
from forecastlab.workflows.predict import open_candidate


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

    `model` is a name, as after `model=` on the command line, or an instance of your own model. `future` holds the
    coming values of known-future columns, and `edges` a graph. `settings` takes the command line's other keys, as in
    `{"data.target": "sales", "refit": True}`. Without `out`, the files last only as long as the result does.
    """
    folder, scratch = _folder(out)
    request = _request("run", {"model": model if isinstance(model, str) else "zero"}, horizon, settings, folder)
    if not isinstance(model, str):
        request.configs[0].settings["model"] = _settings_of(model)
    done, types = _drive(request, frame, future, edges, verbose)
    runs = [outcome.run for outcome in done.outcomes if outcome.run]
    result = Result(Candidate(runs[0].record.model, {}, runs), types, scratch)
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
    """Run the candidates that suit `frame`, blend them, and refit on all rows, as `sweep=compare` does.

    `pretrained` adds the pretrained candidates, and `models` replaces all candidates. The rest is as for `run`.
    """
    choices = {"sweep": "compare_pretrained" if pretrained else "compare"}
    if models is not None:
        choices["model"] = models if isinstance(models, str) else ",".join(models)
    folder, scratch = _folder(out)
    if out is None:  # the result then leads to the winner's folder alone
        settings = {"study.pictures": False, **(settings or {})}
    done, types = _drive(_request("compare", choices, horizon, settings, folder), frame, future, edges, verbose)
    failures = [
        f"{outcome.job.label} failed: {outcome.reason}" for outcome in done.outcomes if outcome.status == "failed"
    ]
    if not done.conclusions:
        raise UserError(*failures[0].splitlines()[:2])
    ((report, late_failures),) = done.conclusions
    if report.winner is None:
        raise UserError("No candidate can supply a forecast.", "Add a model that is not `external` to `models`.")
    winner = Result(report.winner, types, scratch)
    for warning in (*winner.warnings, *report.warnings, *failures, *late_failures):
        warnings.warn(str(warning), stacklevel=2)
    page = report.folder / "report.html"
    return Comparison(winner, report.leaderboard, report.comparisons, report.text, page, report.answer)


def load(folder: str | os.PathLike[str]) -> Result:
    """The run in a run's folder, or the winner in a study's folder."""
    folder = Path(folder).expanduser().absolute()
    candidate, unranked = open_candidate(folder)
    for stored in candidate.runs:
        stored.check_whole()
    for warning in unranked:
        warnings.warn(str(warning), stacklevel=2)
    return Result(candidate, FrameTypes())


def _folder(out: str | os.PathLike[str] | None) -> tuple[Path, Scratch | None]:
    if out is not None:
        return Path(out).expanduser().absolute(), None
    scratch = new_scratch()
    return Path(scratch.name), scratch


def _request(
    function: str, choices: dict[str, str], horizon: int | None, settings: Mapping[str, Any] | None, folder: Path
) -> Request:
    values = plain(settings or {})
    if refused := sorted(
        {"data", "data.path", "data.future_path", "data.edges", "model", "sweep", "out"} & set(values)
    ):
        raise UserError(
            f"{refused[0]} is not for settings.", f"The arguments of forecastlab.{function} take its place."
        )
    if horizon is not None:
        values |= plain({"task.horizon": horizon})
    data = {key.removeprefix("data."): value for key, value in values.items() if key.startswith("data.")}
    arguments = ["data=table", *(f"{key}={choice}" for key, choice in choices.items())]
    for key, value in values.items():
        if not key.startswith("data."):
            arguments.append(f"{key}={quoted(value) if isinstance(value, str) else json.dumps(value)}")
    with own_log():
        request = Request.read(arguments)
    for config in request.configs:  # names of columns and folders bypass Hydra, which would interpret ${...} in them
        config.settings["data"] |= data
        config.settings["out"] = str(folder)
    call = f"# From Python: forecastlab.{function} on a DataFrame, with {choices | values}"
    return dataclasses.replace(request, command=call)


def _settings_of(model: Model) -> dict[str, Any]:
    if not isinstance(model, Model):
        raise UserError(f"{model!r} is not a model.", 'Give a name such as "dense", or an instance of your own model.')
    kind = type(model)
    values: dict[str, Any] = dataclasses.asdict(model) if dataclasses.is_dataclass(model) else {}
    return {"_target_": f"{kind.__module__}.{kind.__qualname__}", "name": kind.__name__} | plain(values)


def _drive(
    request: Request,
    frame: pd.DataFrame,
    future: pd.DataFrame | None,
    edges: pd.DataFrame | None,
    verbose: bool,
) -> tuple[driver.CommandResult, FrameTypes]:
    with printing() if verbose else own_log():
        check(request.configs[0].settings)
        source = table_source(request.configs[0].settings["data"], frame=frame, future=future, edges=edges)
        panel = source.read_frame(frame, future, edges)
        return driver.drive(request, panel), FrameTypes.of(frame, panel)
