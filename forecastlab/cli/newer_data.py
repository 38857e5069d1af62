"""The arguments of the commands that bring newer data to a stored run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forecastlab.cli.arguments import value_of
from forecastlab.errors import UserError
from forecastlab.support.out import check_out
from forecastlab.support.settings import Settings


@dataclass(frozen=True)
class NewerArguments:
    run: Path
    out: Path
    groups: dict[str, Settings]  # such as the data keys that differ from the run's
    what_if: str | None
    table: bool  # data=table was given

    @staticmethod
    def read(arguments: list[str], allowed: tuple[str, ...], command: str, usage: str) -> "NewerArguments":
        """`allowed` lists whole groups and single keys, beside run and out."""
        paths: dict[str, str] = {}
        groups: dict[str, dict[str, Any]] = {"data": {}, "device": {}, "task": {}}
        for argument in arguments:
            key, _, text = argument.lstrip("+").partition("=")
            group, _, name = ("device.name" if key == "device" else key).partition(".")
            if key in ("run", "out", *allowed) and group not in groups and text:
                paths[key] = text.strip("'\"")
            elif (group in allowed or key in allowed) and name:
                groups[group][name] = value_of(argument)
            elif argument != "data=table":
                raise UserError(
                    f"{argument} is not for {command}: the run fixes the model and the task.", f"Use: {usage}"
                )
        for key in ("run", "out"):
            if key not in paths:
                raise UserError(f"{key} is not set.", f"Use: {usage}")
        check_out(paths["out"])
        run, out = (Path(paths[key]).expanduser() for key in ("run", "out"))
        return NewerArguments(run, out, groups, paths.get("what_if"), "data=table" in arguments)
