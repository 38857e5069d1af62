"""A saved run and newer data in, a forecast out."""

import argparse
from pathlib import Path
from typing import Any

from forecastlab.errors import UserError
from forecastlab.launch.console import console

_USAGE = "python -m forecastlab.predict run=RUN_FOLDER data.path=newer.csv out=DIR"


def main() -> None:
    parser = argparse.ArgumentParser(usage=_USAGE, description=__doc__)
    parser.add_argument("settings", nargs="*", help="run, out, device, and any data key that differs from the run's")
    arguments = parser.parse_args().settings
    with console():
        predict(arguments)


def predict(arguments: list[str]) -> None:
    from forecastlab.launch.arguments import value_of
    from forecastlab.reuse import forecast_newer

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
    forecast_newer(folders["run"], groups["data"], groups["device"], folders["out"])


if __name__ == "__main__":
    main()
