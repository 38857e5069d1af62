"""--cfg, which unlike Hydra's own shows every job of a sweep. It reads no data and imports no numerical library."""

from typing import Any

import yaml
from omegaconf import OmegaConf

from forecastlab.cli.request import Request
from forecastlab.errors import UserError
from forecastlab.support.settings import closest


def config_text(request: Request, part: str, package: str | None = None) -> str:
    """A YAML document for each job, for Hydra's node, or for all of them. `package` keeps only what is below it."""
    documents: list[tuple[str, Any]] = []
    if part != "job":
        documents.append(("", {"hydra": OmegaConf.to_container(request.shared.hydra, enum_to_str=True)}))
    if part != "hydra":
        documents += [(f"# {' '.join(job.varied)}\n" if job.varied else "", job.settings) for job in request.configs]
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
