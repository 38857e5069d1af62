"""A pretrained model's files: found in a folder or on the Hugging Face Hub, hashed, and read."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open

from forecastlab.errors import Unsuitable, UserError
from forecastlab.messages.models import NoCheckpointInFolder
from forecastlab.models.pretrained.hub import fetch

if TYPE_CHECKING:
    from forecastlab.nn.pretrained.blocks import Weights

CONFIG, WEIGHTS = "config.json", "model.safetensors"
_ADAPTER = "adapter_config.json"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    name: str  # on the Hub, or its folder's absolute path
    revision: str | None  # the Hub's commit
    config: dict[str, Any]
    weights_file: Path

    @staticmethod
    def find(name: str, architecture: str, revision: str | None = None) -> "Checkpoint":
        """`name` is a folder, or else a model on the Hub, which is downloaded unless it is in the Hub's cache."""
        folder = Path(name).expanduser()
        if folder.exists() or folder.is_absolute() or name.startswith("."):
            if (folder / _ADAPTER).is_file():  # beside whole weights too, which would be read without it
                raise _unmerged(folder)
            if not ((folder / CONFIG).is_file() and (folder / WEIGHTS).is_file()):
                raise Unsuitable(NoCheckpointInFolder(str(folder)))
            folder = folder.resolve()
            return Checkpoint(str(folder), None, _config(folder / CONFIG, name, architecture), folder / WEIGHTS)
        config_file = fetch(name, CONFIG, revision)
        config, revision = _config(config_file, name, architecture), config_file.parent.name
        return Checkpoint(name, revision, config, fetch(name, WEIGHTS, revision, announce=True))

    @property
    def digest(self) -> str:
        """Of the content, wherever it lies."""
        status = self.weights_file.stat()
        weights = _sha256(self.weights_file, status.st_size, status.st_ctime_ns)
        return hashlib.sha256(json.dumps([self.config, weights], sort_keys=True).encode()).hexdigest()

    @property
    def size(self) -> int:
        """The number of weights."""
        with self._opened() as file:
            return sum(prod(shape) for shape in (file.get_slice(name).get_shape() for name in file.offset_keys()))

    @contextmanager
    def reading(self) -> Iterator["Weights"]:
        """Gives read(name, *shape). One array at a time is in memory."""

        def read(name: str, *shape: int) -> np.ndarray:
            part = file.get_slice(name)
            if tuple(part.get_shape()) != shape or part.get_dtype() not in ("F16", "F32", "F64"):
                raise SafetensorError(f"{name} is {part.get_dtype()} {part.get_shape()}, not F32 {list(shape)}")
            return file.get_tensor(name)

        with self._opened() as file:
            yield read

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with safe_open(self.weights_file, "numpy", backend="pread") as file:
                if any(".lora_" in name for name in file.offset_keys()):
                    raise _unmerged(self.weights_file)
                yield file
        except SafetensorError as error:
            raise UserError(
                f"{self.weights_file} is damaged or does not fit its {CONFIG}: {error}.",
                "Fetch it again, or set model.checkpoint to another.",
            ) from None


def _unmerged(path: Path) -> UserError:
    return UserError(
        f"{path} holds a LoRA adapter, which is not applied here.",
        "Merge it into its base model with peft's merge_and_unload(), save that, and set model.checkpoint to it.",
    )


@cache
def _sha256(file: Path, size: int, changed: int) -> str:
    """`size` and `changed` are only part of the cache's key."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _config(file: Path, name: str, architecture: str) -> dict[str, Any]:
    try:
        config = json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(f"{file} is not JSON: {error}.", "Fetch it again, or set model.checkpoint.") from None
    if not isinstance(config, dict) or config.get("architectures") != [architecture]:
        raise UserError(
            f"{name} is another kind of model: its {CONFIG} does not name {architecture}.",
            "Use model=chronos_bolt for a Chronos-Bolt checkpoint, and model=chronos2 for a Chronos-2 one.",
        )
    return config
