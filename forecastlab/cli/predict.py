"""A saved run and newer data in, a forecast out."""

import argparse
from pathlib import Path
from typing import Any

from forecastlab.cli.console import console
from forecastlab.errors import UserError

_USAGE = "python -m forecastlab.predict run=RUN_FOLDER data.path=newer.csv out=DIR"


def main() -> None:
    parser = argparse.ArgumentParser(usage=_USAGE, description=__doc__)
    keys = "run (a study's folder stands for its winner), out, device, and any data key that differs from the run's"
    parser.add_argument("settings", nargs="*", help=keys)
    arguments = parser.parse_args().settings
    with console():
        predict(arguments)


def predict(arguments: list[str]) -> None:
    from forecastlab.cli.arguments import value_of
    from forecastlab.workflows.plan import data_source
    from forecastlab.workflows.predict import (
        check_forecast_folder,
        data_settings,
        forecast_newer,
        open_candidate,
        write_prediction,
    )

    folders: dict[str, Path] = {}
    groups: dict[str, dict[str, Any]] = {"data": {}, "device": {}}
    for argument in arguments:
        key, _, text = argument.lstrip("+").partition("=")
        group, _, name = ("device.name" if key == "device" else key).partition(".")
        if key in ("run", "out") and text:
            folders[key] = Path(text.strip("'\"")).expanduser()
        elif group in groups and name:
            groups[group][name] = value_of(argument)
        elif argument != "data=table":
            raise UserError(f"{argument} is not for predict: the run fixes the model and the task.", f"Use: {_USAGE}")
    for key in ("run", "out"):
        if key not in folders:
            raise UserError(f"{key} is not set.", f"Use: {_USAGE}")
    candidate, warnings = open_candidate(folders["run"])
    out, record = folders["out"], candidate.record
    check_forecast_folder(out)

    newer = data_source(data_settings(candidate.runs[0], groups["data"], table="data=table" in arguments)).load()
    made = forecast_newer(candidate, newer, groups["data"], groups["device"])
    write_prediction(out, made, record.model)
    for warning in (*made.warnings, *warnings):
        print(f"WARNING: {warning}")
    seeds = f", the mean of {len(candidate.runs)} seeds" if len(candidate.runs) > 1 else ""
    rows = "its training rows" if record.task.backtested and not record.refit else "all rows of the run's data"
    print(f"Forecast by {record.model}{seeds}, fitted on {rows}: {out / 'forecast.csv'}")
