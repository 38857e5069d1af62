"""Checked reads and atomic writes of what a study stores: JSON with a format version, and safetensors."""

import errno
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from forecastlab.data.panel import Columns
from forecastlab.errors import UserError
from forecastlab.support.files import atomically, write_text

FORMAT_VERSION = 4


class Damaged(UserError):
    """A stored file is missing, cut short or not what it should be."""

    def __init__(self, path: Path | str, reason: object = "") -> None:
        super().__init__(
            f"{path} is damaged or missing ({reason}).",
            "Restore it from a copy, or repeat the run with force=true.",
        )


class NewerFormat(UserError):
    """A later release wrote it."""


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
