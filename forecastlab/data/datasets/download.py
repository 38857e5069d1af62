"""Find or fetch a pinned public file."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from forecastlab.errors import UserError

log = logging.getLogger(__name__)
TIMEOUT_SECONDS = 30


def public_file(name: str, url: str, sha256: str) -> Path:
    path = Path(os.environ.get("FORECASTLAB_DATA") or platformdirs.user_cache_dir("forecastlab")) / name
    if path.exists():
        _check_existing(path, url, sha256)
        return path
    log.debug("Downloading %s", url)
    new_folders = [folder for folder in path.parents if not folder.exists()]
    try:
        _download(path, url, sha256)
    except UserError:
        raise
    except (OSError, ValueError) as error:  # requests raises OSErrors, and pooch a ValueError for a wrong checksum
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
        raise UserError(
            f"{name} is not in {path.parent} and could not be downloaded: {error}."
            if isinstance(error, OSError)
            else f"The download of {name} has the wrong SHA-256 checksum, and was discarded.",
            f"Save {url} as {path}, or set FORECASTLAB_DATA to the folder that holds it.",
        ) from None
    return path


def _check_existing(path: Path, url: str, sha256: str) -> None:
    """pooch would replace a file whose checksum differs, and it may be the user's own work."""
    if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        raise UserError(
            f"{path} is not the published file: its SHA-256 checksum differs.",
            f"Move it away to have it downloaded again, or replace it with {url}",
        )


def _download(path: Path, url: str, sha256: str) -> None:
    import pooch  # slow to import, and seldom needed

    def fetch(url: str, temporary: str, _: object) -> None:
        os.remove(temporary)  # pooch made it readable by its owner only, and the folder may be shared
        pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)(url, temporary, None)
        if path.exists():  # saved there during the download
            _check_existing(path, url, sha256)

    logger = pooch.get_logger()
    was_disabled = logger.disabled
    logger.disabled = True
    try:
        pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent.absolute(), downloader=fetch)
    finally:
        logger.disabled = was_disabled
