"""Which folder a job's study is in: `out`, Hydra's keys for it, or one named after the data."""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from forecastlab.errors import UserError
from forecastlab.support.settings import Settings

_UNSET = "${out}"  # in conf/hydra/env/forecastlab.yaml


def hydra_folder_key(config: DictConfig, sweeping: bool) -> str | None:
    """hydra.run.dir or hydra.sweep.dir, where it stands for `out`. The command line wins, and else `out` does."""
    typed = {
        line.partition("=")[0].lstrip("+") for line in (*config.hydra.overrides.hydra, *config.hydra.overrides.task)
    }
    keys = [f"hydra.{mode}.dir" for mode in (("sweep", "run") if sweeping else ("run", "sweep"))]
    changed = [key for key in keys if _unresolved(config, key) != _UNSET]
    if on_command_line := [key for key in changed if key in typed]:
        if "out" in typed:
            raise UserError(f"{on_command_line[0]} and out both name the study's folder.", "Leave one of them out.")
        return on_command_line[0]
    out_is_set = OmegaConf.is_interpolation(config, "out") or config.get("out") is not None
    return changed[0] if changed and not out_is_set else None


def study_folder(settings: Settings, sweep: str | None) -> Path:
    if settings.get("out") not in (None, ""):
        return Path(str(settings["out"])).expanduser()
    data = settings["data"]
    name = str(data.get("name") or "data")
    if data.get("path"):
        file = Path(str(data["path"]))
        name = Path(file.stem).stem if file.suffix.lower() in (".gz", ".bz2", ".xz", ".zip", ".zst") else file.stem
    return Path("outputs", f"{name}-{sweep}" if sweep else name)


def _unresolved(config: DictConfig, key: str) -> str:
    parent, _, name = key.rpartition(".")
    values: Any = OmegaConf.to_container(OmegaConf.select(config, parent))
    return values[name]
