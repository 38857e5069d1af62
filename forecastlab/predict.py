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
    from forecastlab.runs.writing import write_forecast
    from forecastlab.workflows.plan import data_source
    from forecastlab.workflows.predict import data_settings, forecast_newer, runs_in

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
    runs, out = runs_in(folders["run"]), folders["out"]
    if (out / "result.json").exists() or (out / "leaderboard.csv").exists():
        raise UserError(
            f"{out} holds a run or a report, whose forecast.csv would be lost.", "Set out to another folder."
        )
    if out.is_file():
        raise UserError(f"{out} is a file.", "Set out to a folder; forecast.csv is written into it.")

    newer = data_source(data_settings(runs[0], groups["data"], table="data=table" in arguments)).load()
    made = forecast_newer(runs, newer, groups["data"], groups["device"])
    result = runs[0].result
    write_forecast(out, made.panel, made.task, made.forecast, result["model"])
    for warning in made.warnings:
        print(f"WARNING: {warning}")
    seeds = f", the mean of {len(runs)} seeds" * (len(runs) > 1)
    rows = "its training rows" if result["backtested"] and not result["refit"] else "all rows of the run's data"
    print(f"Forecast by {result['model']}{seeds}, fitted on {rows}: {out / 'forecast.csv'}")


if __name__ == "__main__":
    main()
