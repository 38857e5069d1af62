"""Config in, runs out. Flags may stand anywhere among the settings, which Hydra's own parser does not allow."""

import argparse
import signal
import sys
import threading
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from forecastlab.cli.application import call_hydra, for_hydra, run_command
from forecastlab.cli.arguments import parse
from forecastlab.cli.command import Command
from forecastlab.cli.config import explained
from forecastlab.cli.console import console
from forecastlab.cli.showing import config_text, help_text
from forecastlab.cli.sources import ConfigFiles
from forecastlab.errors import UserError

_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}.", "Settings are written key=value, without dashes. See --help.")


def main() -> None:
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop the workers too, as Ctrl-C does
    with console():
        status = command(sys.argv[1:])
    sys.exit(status)


def command(arguments: Sequence[str]) -> int:
    flags = _flags(arguments)
    named = {"--config-dir": flags.config_dir, "--config-path": flags.config_path, "--config-name": flags.config_name}
    typed = [word for flag, value in named.items() if value for word in (flag, value)]
    asked = Command(flags.overrides, flags.multirun, ConfigFiles.of(*named.values()), typed)
    if flags.version:
        print("forecastlab", version("forecastlab"))
    elif flags.shell_completion:
        _ask_hydra(asked, "--shell-completion", flags.overrides)
    elif flags.help:
        print(help_text(asked.composer, flags.overrides, _parser().format_help()))
    elif flags.hydra_help:
        _ask_hydra(asked, "--hydra-help", [])
    elif flags.info:
        _ask_hydra(asked, f"--info={flags.info}", for_hydra(asked))
    elif flags.cfg:
        print(config_text(asked, flags.cfg, flags.package))
    else:
        return int(run_command(asked))
    return 0


def _parser() -> _Parser:
    parser = _Parser("forecastlab", add_help=False, allow_abbrev=False)
    parser.add_argument("overrides", nargs="*")
    for names in ("--multirun -m", "--run -r", "--help -h", "--hydra-help", "--version", "--shell-completion -sc"):
        parser.add_argument(*names.split(), action="store_true")
    for names in ("--config-dir -cd", "--config-path -cp", "--config-name -cn", "--package -p"):
        parser.add_argument(*names.split())
    parser.add_argument("--cfg", "-c", choices=("job", "hydra", "all"))
    parser.add_argument("--resolve", action="store_true")  # --cfg always resolves a job's settings
    parser.add_argument("--info", "-i", nargs="?", const="all")
    return parser


def _flags(arguments: Sequence[str]) -> argparse.Namespace:
    flags = _parser().parse_intermixed_args(arguments)
    if flags.info and "=" in flags.info:  # as in --info model=lstm
        flags.overrides, flags.info = [flags.info, *flags.overrides], "all"
    if flags.info not in (None, *_INFO):
        raise UserError(f"--info {flags.info} is not a choice.", f"Choose from: {', '.join(_INFO)}.")
    if flags.package and not flags.cfg:
        raise UserError("--package is for --cfg.", "Add --cfg job.")
    return flags


def _ask_hydra(asked: Command, flag: str, overrides: Sequence[str]) -> None:
    """For what Hydra answers without running a job, which takes no sweep."""
    single = [str(override.input_line) for override in map(parse, overrides) if not override.is_sweep_override()]
    try:
        with explained():
            call_hydra(asked, [flag], single)
    except SystemExit as leaving:
        if leaving.code:
            raise
