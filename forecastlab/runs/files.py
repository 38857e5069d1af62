"""Atomic writes and checked reads of the three stored formats: JSON, safetensors and CSV."""

import errno
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from forecastlab.data.panel import Columns
from forecastlab.errors import UserError

FORMAT_VERSION = 1


class Damaged(UserError):
    """A stored file is missing, cut short or not what it should be."""

    def __init__(self, path: Path | str, reason: object = "") -> None:
        super().__init__(
            f"{path} is damaged or missing ({reason}).",
            "Restore it from a copy, or repeat the run with force=true.",
        )


class NewerFormat(UserError):
    """A later release wrote it."""


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yields a scratch path, with the same ending, that becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        _flush(scratch)
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):  # name the file that the user knows
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def replace_folder(new: Path, path: Path) -> None:
    """Put a complete folder in the place of another, which goes only once the new one stands."""
    old = _set_aside(path)
    if path.exists():
        shutil.rmtree(old, ignore_errors=True)
        path.rename(old)
    new.rename(path)
    shutil.rmtree(old, ignore_errors=True)


def restore_folder(path: Path) -> None:
    """Undo a `replace_folder` that was killed between its two renames."""
    if _set_aside(path).is_dir() and not path.exists():
        _set_aside(path).rename(path)


def _set_aside(path: Path) -> Path:
    return path.with_name(f".old-{path.name}")


def _flush(path: Path) -> None:
    """Without this, a reboot can leave a renamed file empty."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    with atomically(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, values: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION} | values, indent=1, ensure_ascii=False))


def read_json(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(path.read_text(encoding="utf-8"))
        newer = values["format_version"] > FORMAT_VERSION
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise Damaged(path, error) from None
    if newer:
        raise NewerFormat(
            f"{path} has format version {values['format_version']}, and this forecastlab reads up to {FORMAT_VERSION}.",
            "Upgrade forecastlab to open it.",
        )
    return values


def write_arrays(path: Path, arrays: Columns) -> None:
    with atomically(path) as scratch:
        try:
            safetensors.numpy.save_file({name: np.require(a, requirements="C") for name, a in arrays.items()}, scratch)
        except safetensors.SafetensorError as error:
            raise OSError(errno.EIO, str(error).rpartition("error: ")[2], str(path)) from None
        scratch.chmod(path.parent.stat().st_mode & 0o666)  # safetensors makes files that only their owner can read


def read_arrays(path: Path, prefix: str = "") -> Columns:
    """The arrays whose names start with `prefix`, named without it."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = file.keys()
            return {name.removeprefix(prefix): file.get_tensor(name) for name in names if name.startswith(prefix)}
    except (FileNotFoundError, safetensors.SafetensorError) as error:
        raise Damaged(path, error) from None


def write_parts(stem: Path, arrays: Columns, facts: dict[str, Any]) -> None:
    """One value as `stem.safetensors` and, last, `stem.json`."""
    write_arrays(stem.with_suffix(".safetensors"), arrays)
    write_json(stem.with_suffix(".json"), facts)


def check_parts(stem: Path) -> None:
    """Raise Damaged where either file is cut short, without reading the arrays."""
    read_json(stem.with_suffix(".json"))
    read_arrays(stem.with_suffix(".safetensors"), prefix="\0")


def read_parts(stem: Path) -> tuple[Columns, dict[str, Any]]:
    facts = read_json(stem.with_suffix(".json"))
    return read_arrays(stem.with_suffix(".safetensors")), facts
