"""Find or fetch a pinned public file."""

import hashlib
import http.client
import logging
import os
import tempfile
import urllib.request
from pathlib import Path

import platformdirs

from forecastlab.errors import UserError

log = logging.getLogger(__name__)
TIMEOUT_SECONDS = 30


def public_file(name: str, url: str, sha256: str) -> Path:
    path = Path(os.environ.get("FORECASTLAB_DATA") or platformdirs.user_cache_dir("forecastlab")) / name
    if path.exists():
        if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
            raise UserError(
                f"{path} is not the published file: its SHA-256 checksum differs.",
                f"Move it away to have it downloaded again, or replace it with {url}",
            )
        return path
    log.debug("Downloading %s", url)
    by_hand = f"Save {url} as {path}, or set FORECASTLAB_DATA to the folder that holds it."
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            content = response.read()
        if hashlib.sha256(content).hexdigest() != sha256:
            raise UserError(f"The download of {name} has the wrong SHA-256 checksum, and was discarded.", by_hand)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            Path(scratch, name).write_bytes(content)
            Path(scratch, name).replace(path)
    except (OSError, http.client.HTTPException) as error:
        raise UserError(f"{name} is not in {path.parent} and could not be downloaded: {error}.", by_hand) from None
    return path
