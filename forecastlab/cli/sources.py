"""Where Hydra looks for config files: the user's folders first, then the package's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.version import VersionBase

from forecastlab.errors import UserError
from forecastlab.support.conf import CONF, ROOT

HYDRA_VERSION = "1.3"
_IN_USE: ContextVar["ConfigFiles | None"] = ContextVar("config_files", default=None)
_GLOBAL_HYDRA = threading.Lock()


@dataclass(frozen=True)
class ConfigFiles:
    """What --config-dir, --config-path and --config-name say."""

    extra: Path | None = None
    main: Path = CONF
    name: str = "config"

    @staticmethod
    def of(config_dir: str | None, config_path: str | None = None, config_name: str | None = None) -> "ConfigFiles":
        extra = _folder(config_dir, "Set --config-dir to the folder that holds model/.")
        main = _folder(config_path, "Set --config-path to the folder that holds the config, such as a run's.")
        return ConfigFiles(extra, main or CONF, config_name or "config")

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """A Hydra that starts within the block searches these folders. Any other is left alone."""
        for plugin in (ChoiceSource, SweepSource, OwnSearchPath):
            Plugins.instance().register(plugin)
        token = _IN_USE.set(self)
        try:
            yield
        finally:
            _IN_USE.reset(token)

    def loader(self) -> ConfigLoader:
        """A new one. Hydra's global state is put back, since the caller may be a Hydra application too."""
        with _GLOBAL_HYDRA, self.in_use():
            running, base = GlobalHydra.instance().hydra, VersionBase.instance().version_base
            job_name = JobRuntime().get("name")
            GlobalHydra.instance().clear()
            try:
                initialize_config_dir(str(self.main), version_base=HYDRA_VERSION)
                return GlobalHydra.instance().config_loader()
            finally:
                GlobalHydra.instance().hydra, VersionBase.instance().version_base = running, base
                JobRuntime().set("name", job_name)


def _folder(given: str | None, remedy: str) -> Path | None:
    if not given:
        return None
    folder = Path(given).expanduser().resolve()
    if not folder.is_dir():
        raise UserError(f"{given} is not a folder.", remedy)
    return folder


class OwnSearchPath(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if (files := _IN_USE.get()) is None:
            return
        sweeps = [ROOT / "sweeps", Path("sweeps").resolve()]  # the later wins
        if files.main != CONF:
            search_path.append("forecastlab", f"file://{CONF}")
            sweeps.append(files.main / "sweeps")
        if files.extra:
            search_path.prepend("command-line", f"choices://{files.extra}")
            search_path.append("command-line", f"file://{files.extra}")  # for --config-name
            sweeps.append(files.extra / "sweeps")
        for folder in sweeps:
            search_path.prepend("forecastlab", f"sweeps://{folder}")


class _FolderView(ConfigSource):
    """A part of a folder, read by Hydra's own source of files."""

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)
        sources = (kind for kind in Plugins.instance().discover(ConfigSource) if issubclass(kind, ConfigSource))
        self.files = next(kind for kind in sources if kind.scheme() == "file")(provider, f"file://{self.path}")

    def available(self) -> bool:
        return True


class ChoiceSource(_FolderView):
    """A user's groups. Their files replace built-in ones of the same name, but never config.yaml itself."""

    @staticmethod
    def scheme() -> str:
        return "choices"

    def is_group(self, config_path: str) -> bool:
        return self.files.is_group(config_path)

    def is_config(self, config_path: str) -> bool:
        return "/" in config_path and self.files.is_config(config_path)

    def load_config(self, config_path: str) -> ConfigResult:
        return self.files.load_config(config_path)

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return self.files.list(config_path, results_filter)


class SweepSource(_FolderView):
    """Serves sweeps/NAME.yaml as the group `sweep`, since Hydra names a group after its folder."""

    @staticmethod
    def scheme() -> str:
        return "sweeps"

    def is_group(self, config_path: str) -> bool:
        return config_path in ("", "sweep")

    def is_config(self, config_path: str) -> bool:
        return config_path.startswith("sweep/") and self.files.is_config(config_path.removeprefix("sweep/"))

    def load_config(self, config_path: str) -> ConfigResult:
        return self.files.load_config(config_path.removeprefix("sweep/"))

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        if config_path == "":
            return [] if results_filter == ObjectType.CONFIG else ["sweep"]
        names = sorted(path.stem for path in Path(self.path).glob("*.yaml"))
        return [] if results_filter == ObjectType.GROUP else names
