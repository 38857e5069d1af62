"""--help and --cfg, which read no data and import no numerical library."""

import textwrap
from collections.abc import Sequence
from string import Template

import yaml
from omegaconf import OmegaConf

from forecastlab.cli.config import Composer
from forecastlab.cli.request import Request

_GROUPS = ("data", "model", "optimizer", "device", "trainer", "sweep")


def help_text(arguments: Sequence[str], config_dir: str | None) -> str:
    """The keys are those of the choices among the arguments, so that `data=table --help` lists the table's."""
    composer = Composer(config_dir)
    chosen = [line for line in arguments if line.partition("=")[0] in _GROUPS and "," not in line]
    template, config = composer.compose(chosen).hydra.help.template, composer.chosen(chosen)
    groups = [f"{group}: {', '.join(composer.choices(group))}" for group in _GROUPS]
    choices = "".join(textwrap.fill(line, 110, subsequent_indent="  ") + "\n" for line in groups)
    return Template(template).safe_substitute(
        APP_CONFIG_GROUPS=choices, CONFIG=_as_yaml(OmegaConf.to_container(config))
    )


def config_text(request: Request, part: str) -> str:
    """A YAML document for each job, for Hydra's node, or for all of them."""
    documents = [] if part == "job" else [_as_yaml({"hydra": OmegaConf.to_container(request.hydra, enum_to_str=True)})]
    if part != "hydra":
        for job, varied in request.configs:
            heading = f"# {' '.join(varied)}\n" if varied else ""
            documents.append(heading + _as_yaml(job))
    return "---\n".join(documents).rstrip()


def _as_yaml(values: object) -> str:
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
