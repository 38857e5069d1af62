"""Config in, runs out."""

import argparse
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from forecastlab.cli.console import console
from forecastlab.errors import UserError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}.", "Settings are written key=value, without dashes. See --help.")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop the workers too, as Ctrl-C does
    with console():
        status = command(sys.argv[1:])
    sys.exit(status)


def command(arguments: Sequence[str]) -> int:
    parser = _Parser("forecastlab", add_help=False, allow_abbrev=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--config-dir", "-cd")
    parser.add_argument("--cfg", "-c", choices=("job", "hydra", "all"))
    parser.add_argument("--resolve", action="store_true")  # Hydra's flag; --cfg always resolves a job's settings
    parser.add_argument("--help", "-h", action="store_true")
    parser.add_argument("--version", action="store_true")
    flags = parser.parse_intermixed_args(arguments)

    # Imported as needed: --help and a mistyped key should not wait for pandas.
    from importlib.metadata import version

    from hydra.core.utils import setup_globals

    from forecastlab.cli.help import config_text, help_text
    from forecastlab.cli.request import Request

    setup_globals()  # resolvers such as ${now:...}
    if flags.version:
        print("forecastlab", version("forecastlab"))
    elif flags.help:
        print(help_text(flags.overrides, flags.config_dir))
    elif flags.cfg:
        print(config_text(Request.read(flags.overrides, flags.multirun, flags.config_dir), flags.cfg))
    else:
        request = Request.read(flags.overrides, flags.multirun, flags.config_dir)
        from forecastlab.cli.driver import drive

        return int(drive(request).failed)
    return 0
