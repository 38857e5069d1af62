"""Which files of a run's folder are the run's, and how one folder takes another's place without losing the rest."""

import logging
import re
from pathlib import Path

from forecastlab.messages.studies import FilesNotMoved
from forecastlab.runs.delivered import TABLES, file_name
from forecastlab.support.files import discard, free_name
from forecastlab.support.output_folder import MANIFEST, Manifest, OutputFolder

log = logging.getLogger(__name__)
PICTURE = "forecast.png"
TABLE_FILES = (*map(file_name, TABLES), PICTURE)  # all that shows the delivered tables
DELIVERED_PREFIX = ".delivered-"  # of a winner that was replaced by a command which has not finished
_OUTPUT_FILES = (*TABLE_FILES, "curve.csv", "log.txt")
_KEPT_BY_NFS = re.compile(r"\.nfs[0-9a-fA-F.]+")  # a removed file that is still open somewhere
_RUN_FOLDER_NAME = re.compile(r"-[0-9a-f]{10}$")
_STATE_FILE = re.compile(
    r"config\.yaml|(backtest|losses)\.safetensors"
    r"|(model|refit)/((state|schema)\.(json|safetensors)|(calibration|ahead)\.safetensors)"
)
_OTHER_FILE = re.compile(rf"result\.json|(model|refit)/tables\.zip|{re.escape(MANIFEST)}")


def is_run_folder(folder: Path) -> bool:
    """Also one that has lost files. Another program's folder with a result.json is none."""
    present = {
        name for name in ("result.json", "config.yaml", "losses.safetensors", "model") if (folder / name).exists()
    }
    if _RUN_FOLDER_NAME.search(folder.name):
        return bool(present)
    return "losses.safetensors" in present or present >= {"result.json", "config.yaml"}  # the user has renamed it


def is_state_file(name: str) -> bool:
    """Written once, and read by later commands. `name` is a path within a run's folder."""
    return bool(_STATE_FILE.fullmatch(name))


def state_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if is_state_file(file.relative_to(folder).as_posix()))


def outputs_in(folder: Path) -> OutputFolder:
    """The files of a run that are for people. No command reads them."""
    return OutputFolder(folder, _all_as_edited)


def _all_as_edited(folder: Path) -> Manifest:
    return {name: [] for name in _OUTPUT_FILES if (folder / name).is_file()}


def replace_folder(new: Path, path: Path, keep_as: Path | None = None) -> None:
    """Put a complete run in the place of another, which is removed last, or else kept. Hold the run's lock."""
    if path.exists():
        path.rename(set_aside(path))
    new.rename(path)
    finish_replacing(path, keep_as)


def finish_replacing(path: Path, keep_as: Path | None = None) -> None:
    """Also mends a `replace_folder` that was killed: the old run comes back unless the new one is in place."""
    old = set_aside(path)
    if not old.is_dir():
        return
    if not path.exists():
        old.rename(path)
        return
    retire(old, path, keep_as)


def retire(old: Path, path: Path, keep_as: Path | None = None) -> None:
    """Move the user's files to the run at `path`, and then remove the old run or keep it."""
    try:
        _move_users_files(old, path)
    except OSError as error:  # the new run is whole, and the next command tries again
        log.warning("WARNING: %s", FilesNotMoved(str(old), str(error.strerror)))
        return
    if keep_as and not keep_as.exists():
        old.rename(keep_as)
    else:
        discard(old)


def _move_users_files(old: Path, path: Path) -> None:
    untouched = outputs_in(old).untouched()
    for entry in sorted(old.rglob("*")):
        name = entry.relative_to(old).as_posix()
        is_ours = name in untouched or is_state_file(name) or _OTHER_FILE.fullmatch(name)
        if entry.is_dir() and not entry.is_symlink():
            if name not in ("model", "refit"):
                (path / name).mkdir(parents=True, exist_ok=True)
        elif not is_ours and not _KEPT_BY_NFS.fullmatch(entry.name):
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            taken = name in _OUTPUT_FILES or (path / name).exists()
            entry.rename(free_name(path / name) if taken else path / name)


def set_aside(path: Path) -> Path:
    return path.with_name(f".old-{path.name}")
