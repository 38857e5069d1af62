"""Where Hydra looks for config files: the user's folders first, then the package's."""

from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType

from forecastlab.errors import UserError

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent  # a wheel holds conf/, a checkout has it beside


def search_path(config_dir: str | None) -> ConfigSearchPath:
    path = create_config_search_path(str(ROOT / "conf"))
    sources: list[tuple[type[FileConfigSource], Path]]
    sources = [(SweepSource, ROOT / "sweeps"), (SweepSource, Path("sweeps").resolve())]
    if config_dir:
        own = Path(config_dir).expanduser().resolve()
        if not own.is_dir():
            raise UserError(f"{config_dir} is not a folder.", "Set --config-dir to the folder that holds model/.")
        sources += [(SweepSource, own / "sweeps"), (ChoiceSource, own)]
    for source, folder in sources:
        SourcesRegistry.instance().register(source)
        path.prepend("forecastlab", f"{source.scheme()}://{folder}")
    return path


class ChoiceSource(FileConfigSource):
    """A user's groups. Their files replace built-in ones of the same name, but never config.yaml itself."""

    @staticmethod
    def scheme() -> str:
        return "choices"

    def is_config(self, config_path: str) -> bool:
        return "/" in config_path and super().is_config(config_path)


class SweepSource(FileConfigSource):
    """Serves sweeps/NAME.yaml as the group `sweep`, since Hydra names a group after its folder."""

    @staticmethod
    def scheme() -> str:
        return "sweeps"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return config_path == "sweep"

    def is_config(self, config_path: str) -> bool:
        return config_path.startswith("sweep/") and super().is_config(config_path.removeprefix("sweep/"))

    def load_config(self, config_path: str) -> Any:
        return super().load_config(config_path.removeprefix("sweep/"))

    def list(self, config_path: str, results_filter: ObjectType | None) -> Any:
        return sorted(path.stem for path in Path(self.path).glob("*.yaml"))
