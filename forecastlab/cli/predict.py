"""A saved run and newer data in, a forecast out."""

import argparse

from forecastlab.cli.console import console
from forecastlab.errors import UserError

_USAGE = "python -m forecastlab.predict run=RUN_FOLDER data.path=newer.csv out=DIR"


def main() -> None:
    parser = argparse.ArgumentParser(usage=_USAGE, description=__doc__)
    keys = (
        "run (a study's folder stands for its winner), out, device, task.cumulative, task.paths, what_if (a file of "
        "other coming values), and any data key that differs from the run's"
    )
    parser.add_argument("settings", nargs="*", help=keys)
    arguments = parser.parse_args().settings
    with console():
        predict(arguments)


def predict(arguments: list[str]) -> None:
    from forecastlab.cli.newer_data import NewerArguments
    from forecastlab.core.predict import NewerData, data_settings, forecast_newer
    from forecastlab.core.spec import data_source
    from forecastlab.data.table import Table
    from forecastlab.report.sections.what_if import WhatIf
    from forecastlab.workflows.predict import check_forecast_folder, write_prediction
    from forecastlab.workflows.stored import open_candidate

    asked = NewerArguments.read(
        arguments, ("data", "device", "task.cumulative", "task.paths", "what_if"), "predict", _USAGE
    )
    candidate, warnings = open_candidate(asked.run)
    out, run, given = asked.out, candidate.first, asked.groups["data"]
    check_forecast_folder(out)

    source = data_source(data_settings(run.data_keys(), given, asked.table))
    if asked.what_if is None:
        panel, changes = source.load(), None
    elif isinstance(source, Table):
        panel, changes = source.read_what_if(asked.what_if, run.launches())
    else:
        raise UserError("what_if needs a table of your own, with known-future columns.", "Leave it out.")
    newer = NewerData(panel, given, changes)
    made = forecast_newer(candidate, newer, asked.groups["device"], asked.groups["task"], explain=True)
    files = write_prediction(out, made)

    for note in made.delivered.notes:
        print(note)
    for warning in (*made.warnings, *warnings):
        print(f"WARNING: {warning}")
    if made.delivered.what_if is not None:
        print(*WhatIf.of(made.delivered.what_if, made.changes, made.panel, made.task).sentences, sep="\n")
    seeds = f", the mean of {len(candidate.runs)} seeds" if len(candidate.runs) > 1 else ""
    rows = "its training rows" if run.task.backtested and not run.refit else "all rows of the run's data"
    print(f"Forecast by {run.model}{seeds}, fitted on {rows}.")
    if files:
        print(f"Further tables: {', '.join(file.name for file in files)}")
    print(f"Forecast: {out / 'forecast.csv'}\nPage:     {out / 'forecast.html'}")
