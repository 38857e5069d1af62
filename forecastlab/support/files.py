"""Writing a file so that a fault leaves the old one whole."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

_DISCARDED = ".discarded-"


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
        discard(scratch)


def discard(path: Path) -> None:
    """Remove a file or folder of ours that is no longer needed. That never fails the work which it served.

    NFS keeps a removed file as .nfsXXXX while it is open anywhere. Its folder is renamed, and goes with a later one.
    """
    with suppress(OSError):
        if path.is_file():
            path.unlink()
            return
        for folder in (path, *path.parent.glob(_DISCARDED + "[0-9a-f]" * 32)):
            shutil.rmtree(folder, ignore_errors=True)
        if path.exists():
            path.rename(path.with_name(_DISCARDED + uuid.uuid4().hex))


def _flush(path: Path) -> None:
    """Without this, a reboot can leave a renamed file empty."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_text(path: Path, text: str) -> None:
    with atomically(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def free_name(path: Path) -> Path:
    """A name beside `path` that nothing has yet, such as forecast.kept-1.csv."""
    names = (path.with_name(f"{path.stem}.kept-{number}{path.suffix}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def file_hash(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
