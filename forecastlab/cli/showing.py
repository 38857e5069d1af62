"""What --help and --cfg print. They read no data and import no numerical library."""

import textwrap
from collections.abc import Sequence
from string import Template
from typing import Any

import yaml
from omegaconf import OmegaConf

from forecastlab.cli.command import Command
from forecastlab.cli.config import Composer, explained, without_hydra
from forecastlab.errors import UserError
from forecastlab.support.settings import closest


def help_text(composer: Composer, arguments: Sequence[str], flags_help: str) -> str:
    """hydra.help.template, with the keys of the choices among the arguments, as in `data=table --help`.

    Hydra's own --help takes a second more, to walk every nested group twice.
    """
    groups = composer.loader.list_groups("")
    config = composer.compose([line for line in arguments if line.partition("=")[0] in groups and "," not in line])
    with explained():
        return Template(config.hydra.help.template).safe_substitute(
            FLAGS_HELP=flags_help,
            APP_CONFIG_GROUPS=_choice_lines(composer, groups),
            HYDRA_CONFIG_GROUPS=_choice_lines(composer, ["hydra/launcher", "hydra/sweeper"]),
            CONFIG=OmegaConf.to_yaml(without_hydra(config)),
        )


def _choice_lines(composer: Composer, groups: Sequence[str]) -> str:
    options = {group: composer.loader.get_group_options(group) for group in sorted(groups) if group != "hydra"}
    lines = [f"{group}: {', '.join(names)}" for group, names in options.items() if names]
    return "".join(textwrap.fill(line, 110, subsequent_indent="  ") + "\n" for line in lines)


def config_text(command: Command, part: str, package: str | None = None) -> str:
    """A YAML document for each job of a sweep, where Hydra's own --cfg takes only one job; for Hydra's node; or for
    all of them. `package` keeps only what is below it.
    """
    documents: list[tuple[str, Any]] = []
    if part != "job":
        documents.append(("", {"hydra": OmegaConf.to_container(command.shared.hydra, enum_to_str=True)}))
    if part != "hydra":
        documents += [(f"# {' '.join(job.varied)}\n" if job.varied else "", job.settings) for job in command.jobs()]
    if package and package != "_global_":
        known = list(dict.fromkeys(key for _, values in documents for key in values))
        for key in package.split("."):
            documents = [
                (title, values[key]) for title, values in documents if isinstance(values, dict) and key in values
            ]
        if not documents:
            raise UserError(f"The config has no {package}.", closest(package, known))
        documents = [(f"# @package {package}\n{title}", values) for title, values in documents]
    return "---\n".join(title + _as_yaml(values) for title, values in documents).rstrip()


def _as_yaml(values: object) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True).removesuffix("...\n")
