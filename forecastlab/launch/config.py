"""From a command line to the resolved settings of each job, through Hydra."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from forecastlab.errors import UserError
from forecastlab.settings import Settings

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent  # a wheel holds conf/, a checkout has it beside


class SweepSource(FileConfigSource):
    """Serves sweeps/NAME.yaml as the group `sweep`, since Hydra names a group after its folder."""

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)

    @staticmethod
    def scheme() -> str:
        return "sweeps"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return config_path in ("", "sweep")

    def is_config(self, config_path: str) -> bool:
        return config_path.startswith("sweep/") and super().is_config(config_path.removeprefix("sweep/"))

    def load_config(self, config_path: str) -> Any:
        return super().load_config(config_path.removeprefix("sweep/"))

    def list(self, config_path: str, results_filter: Any) -> Any:
        if config_path == "sweep":
            return sorted(path.stem for path in Path(self.path).glob("*.yaml"))
        return ["sweep"] if not config_path and results_filter is not None and results_filter.name == "GROUP" else []


class SweepPath(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        search_path.append("forecastlab", f"sweeps://{ROOT / 'sweeps'}")


def register_sweeps() -> None:
    Plugins.instance().register(SweepPath)
    SourcesRegistry.instance().register(SweepSource)


class Composer:
    """Composes configs without touching Hydra's global instance."""

    def __init__(self, config_dir: str | None = None) -> None:
        setup_globals()
        register_sweeps()
        path = create_config_search_path(str(ROOT / "conf"))
        if config_dir:
            path.prepend("command-line", f"file://{Path(config_dir).resolve()}", anchor=None)
        self.loader = ConfigLoaderImpl(path)

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        with _explained():
            return self.loader.load_configuration("config", list(overrides), mode, from_shell=False)

    def settings(self, overrides: Sequence[str]) -> Settings:
        config = copy.copy(self.compose(overrides))
        with _explained():
            return {str(key): _plain(config[key]) for key in config if key != "hydra"}

    def expand(self, overrides: Sequence[str], master: DictConfig) -> list[list[str]]:
        """The overrides of each job: the sweep file's axes, which those of the command line replace."""
        axes = [f"{key}={values}" for key, values in (master.hydra.sweeper.params or {}).items()]
        with _explained():
            parsed = OverridesParser.create(self.loader).parse_overrides([*axes, *overrides])
            return BasicSweeper.split_arguments(parsed, None)[0]


def _plain(value: Any) -> Any:
    return OmegaConf.to_container(value, resolve=True, throw_on_missing=True) if OmegaConf.is_config(value) else value


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(str(error).splitlines()[0], "See forecastlab --help.") from None
