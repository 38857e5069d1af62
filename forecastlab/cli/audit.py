"""Does this model peek at the future? Prints a line per check, and exits with 1 if one fails."""

import argparse
import sys
from pathlib import Path

from forecastlab.cli.console import console
from forecastlab.errors import UserError
from forecastlab.support.logs import muted


def main() -> None:
    parser = argparse.ArgumentParser("python -m forecastlab.audit", description=__doc__)
    parser.add_argument(
        "overrides", nargs="*", help="data=... model=... as for a run, or run=FOLDER alone, of a run or a study"
    )
    parser.add_argument("--config-dir", "-cd", help="a folder with your own model/NAME.yaml")
    arguments = parser.parse_intermixed_args()
    with console():
        sys.exit(0 if passes(arguments.overrides, arguments.config_dir) else 1)


def passes(overrides: list[str], config_dir: str | None = None) -> bool:
    from forecastlab.cli.config import Composer
    from forecastlab.core.spec import RunSpec, check, data_source
    from forecastlab.workflows.audit import audit
    from forecastlab.workflows.stored import open_candidate

    if any(override.startswith("run=") for override in overrides):
        if len(overrides) > 1:
            raise UserError("A run is audited with its own settings.", "Give run=RUN_FOLDER alone.")
        run = open_candidate(Path(overrides[0].removeprefix("run=")).expanduser())[0].runs[0]
        spec = RunSpec.of(run.config(), run.panel())
    else:
        settings = Composer(config_dir).settings(overrides)
        if settings["study"]["select"] and not any(override.startswith("model=") for override in overrides):
            settings = Composer(config_dir).settings([*overrides, "model=ensemble"])  # what a comparison delivers
        check(settings)
        spec = RunSpec.of(settings, data_source(settings["data"]).load())
    failed = False
    with muted():
        for finding in audit(spec):
            print(finding, flush=True)
            failed |= finding.passed is False
    return not failed
