"""A pretrained model's files: found in a folder or on the Hugging Face Hub, hashed, and read."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError, safe_open

from forecastlab.errors import Unsuitable, UserError, is_disk_fault
from forecastlab.messages.models import CheckpointNotDownloaded, NoCheckpointInFolder

if TYPE_CHECKING:
    from forecastlab.nn.pretrained.blocks import Weights

log = logging.getLogger(__name__)
CONFIG, WEIGHTS = "config.json", "model.safetensors"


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
            if not ((folder / CONFIG).is_file() and (folder / WEIGHTS).is_file()):
                raise Unsuitable(NoCheckpointInFolder(str(folder)))
            folder = folder.resolve()
            return Checkpoint(str(folder), None, _config(folder / CONFIG, name, architecture), folder / WEIGHTS)
        config_file = _fetch(name, CONFIG, revision)
        config, revision = _config(config_file, name, architecture), config_file.parent.name
        return Checkpoint(name, revision, config, _fetch(name, WEIGHTS, revision))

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
                yield file
        except SafetensorError as error:
            raise UserError(
                f"{self.weights_file} is damaged or does not fit its {CONFIG}: {error}.",
                "Fetch it again, or set model.checkpoint to another.",
            ) from None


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


def _fetch(name: str, file: str, revision: str | None) -> Path:
    import huggingface_hub

    try:
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(name, file, revision=revision), str):
            return Path(cached)
        # One attempt. With no network, the download itself would retry aloud for half a minute.
        huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(name, file, revision=revision))
        if file == WEIGHTS:
            log.info("Downloading %s from the Hugging Face Hub, once.", name)
        return Path(huggingface_hub.hf_hub_download(name, file, revision=revision))
    except Exception as error:  # the Hub's client and its transports share no base class
        if is_disk_fault(error):
            raise
        command = f"hf download {name}"
        if revision:
            command += f" --revision {revision}"
        raise Unsuitable(CheckpointNotDownloaded(name, type(error).__name__, command)) from error
