"""Which files of a run's folder are the run's, and how one folder takes another's place without losing the rest."""

import logging
import re
from pathlib import Path

from forecastlab.errors import UserError
from forecastlab.messages.studies import FilesNotMoved
from forecastlab.runs.files import read_json
from forecastlab.support.files import discard, file_hash, free_name

log = logging.getLogger(__name__)
DELIVERY_FILES = (
    "cumulative.csv",
    "totals.csv",
    "cumulative_totals.csv",
    "levels.csv",
    "covariates.csv",
    "paths.parquet",
)
EDITABLE_FILES = ("forecast.csv", "forecast.png", "curve.csv", "log.txt", *DELIVERY_FILES)
_KEPT_BY_NFS = re.compile(r"\.nfs[0-9a-fA-F.]+")  # a removed file that is still open somewhere
_RUN_FOLDER_NAME = re.compile(r"-[0-9a-f]{10}$")
_RUN_FILE = re.compile(
    r"result\.json|config\.yaml|log\.txt|forecast\.(csv|png)|curve\.csv|(backtest|losses)\.safetensors"
    r"|(cumulative|totals|cumulative_totals|levels|covariates)\.csv|paths\.parquet"
    r"|(model|refit)/((state|schema)\.(json|safetensors)|(calibration|ahead)\.safetensors)"
)


def is_run_folder(folder: Path) -> bool:
    """Also one that has lost files. Another program's folder with a result.json is none."""
    present = {
        name for name in ("result.json", "config.yaml", "losses.safetensors", "model") if (folder / name).exists()
    }
    if _RUN_FOLDER_NAME.search(folder.name):
        return bool(present)
    return "losses.safetensors" in present or present >= {"result.json", "config.yaml"}  # the user has renamed it


def is_run_file(name: str) -> bool:
    """`name` is a path within a run's folder."""
    return bool(_RUN_FILE.fullmatch(name))


def run_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if is_run_file(file.relative_to(folder).as_posix()))


def replace_folder(new: Path, path: Path) -> None:
    """Put a complete run in the place of another. The old one is removed last. Hold the run's lock."""
    if path.exists():
        path.rename(_set_aside(path))
    new.rename(path)
    finish_replacing(path)


def finish_replacing(path: Path) -> None:
    """Also mends a `replace_folder` that was killed: the old run comes back unless the new one is in place."""
    old = _set_aside(path)
    if not old.is_dir():
        return
    if not path.exists():
        old.rename(path)
        return
    try:
        _move_users_files(old, path)
    except OSError as error:  # the new run is whole, and the next command tries again
        log.warning("WARNING: %s", FilesNotMoved(str(old), str(error.strerror)))
    else:
        discard(old)


def _move_users_files(old: Path, path: Path) -> None:
    edited = _edited_files(old)
    for entry in sorted(old.rglob("*")):
        name = entry.relative_to(old).as_posix()
        if entry.is_dir() and not entry.is_symlink():
            if name not in ("model", "refit"):
                (path / name).mkdir(parents=True, exist_ok=True)
        elif name in edited or not (is_run_file(name) or _KEPT_BY_NFS.fullmatch(entry.name)):
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            taken = name in edited or (path / name).exists()
            entry.rename(free_name(path / name) if taken else path / name)


def _edited_files(folder: Path) -> list[str]:
    """Those with the name of one of the run's files that the user has changed, or has put there."""
    try:
        record = read_json(folder / "result.json")
    except UserError:  # without the record, an edit cannot be detected
        return []
    present = [folder / name for name in EDITABLE_FILES if (folder / name).is_file()]
    if "hashes" in record:
        return [file.name for file in present if file_hash(file) != record["hashes"].get(file.name)]
    sizes = record.get("files", {})  # format 1 has only the tables' sizes
    return [file.name for file in present if file.suffix == ".csv" and file.stat().st_size != sizes.get(file.name)]


def _set_aside(path: Path) -> Path:
    return path.with_name(f".old-{path.name}")
