"""Which files of a run's folder are the run's, and how one folder takes another's place without losing the rest."""

import re
from contextlib import suppress
from pathlib import Path

from forecastlab.errors import UserError
from forecastlab.runs.files import read_json
from forecastlab.support.files import free_name

_RUN_FILE = re.compile(
    r"result\.json|config\.yaml|log\.txt|forecast\.(csv|png)|curve\.csv|(backtest|losses)\.safetensors"
    r"|(model|refit)/((state|schema)\.(json|safetensors)|(calibration|ahead)\.safetensors)"
)


def is_run_file(name: str) -> bool:
    """`name` is a path within a run's folder."""
    return bool(_RUN_FILE.fullmatch(name))


def run_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if is_run_file(file.relative_to(folder).as_posix()))


def replace_folder(new: Path, path: Path) -> None:
    """Put a complete run in the place of another, which goes only once the new one stands. Hold the run's lock."""
    if path.exists():
        path.rename(_set_aside(path))
    new.rename(path)
    finish_replacing(path)


def finish_replacing(path: Path) -> None:
    """Also mends a `replace_folder` that was killed: the old run comes back unless the new one stands."""
    old = _set_aside(path)
    if not old.is_dir():
        return
    if not path.exists():
        old.rename(path)
        return
    tables = _tables_of_the_user(old)
    # Deepest first, so that each folder is empty when its turn comes.
    for entry in sorted(old.rglob("*"), key=lambda entry: -len(entry.parts)):
        name = entry.relative_to(old).as_posix()
        if entry.is_dir() and not entry.is_symlink():
            if name not in ("model", "refit"):
                (path / name).mkdir(parents=True, exist_ok=True)
            entry.rmdir()
        elif is_run_file(name) and name not in tables:
            entry.unlink()
        else:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            taken = name in tables or (path / name).exists()
            entry.rename(free_name(path / name) if taken else path / name)
    old.rmdir()


def _tables_of_the_user(folder: Path) -> list[str]:
    """The files with the names of a run's tables that the user has edited, or has put there."""
    with suppress(UserError, KeyError):  # without a readable record, nothing tells them from the run's
        sizes = read_json(folder / "result.json")["files"]
        present = [folder / name for name in ("forecast.csv", "curve.csv") if (folder / name).is_file()]
        return [file.name for file in present if file.stat().st_size != sizes.get(file.name)]
    return []


def _set_aside(path: Path) -> Path:
    return path.with_name(f".old-{path.name}")
