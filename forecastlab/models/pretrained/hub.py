"""Fetch a file from the Hugging Face Hub, and tell a busy Hub, a wrong name and a missing network apart."""

import logging
from pathlib import Path
from time import sleep
from typing import Any

from forecastlab.errors import Unsuitable, UserError, is_disk_fault
from forecastlab.messages.models import CheckpointNotDownloaded, HubBusy

log = logging.getLogger(__name__)
_BUSY = (408, 429, 500, 502, 503, 504)
_WAITS, _LONGEST_WAIT = (1, 2, 4, 8), 60  # seconds; the Hub may ask for longer ones


def fetch(name: str, file: str, revision: str | None, announce: bool = False) -> Path:
    """Its path in the Hub's cache. No request is made if it is there."""
    waits = iter(_WAITS)
    while True:
        try:
            return _download(name, file, revision, announce)
        except Exception as error:  # the Hub's client and its transports share no base class
            if is_disk_fault(error):
                raise
            answer = _answer(error)
            status = None if answer is None else answer.status_code
            if status not in _BUSY or (wait := next(waits, None)) is None:
                raise _explained(error, status, name, file, revision) from error
        asked = answer.headers.get("Retry-After", "")
        wait = min(max(wait, int(asked) if asked.isdecimal() else 0), _LONGEST_WAIT)
        log.info("The Hugging Face Hub is busy (%d). Trying again in %d s.", status, wait)
        sleep(wait)


def _download(name: str, file: str, revision: str | None, announce: bool) -> Path:
    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(name, file, revision=revision), str):
        return Path(cached)
    # One attempt. With no network, the download itself would retry aloud for half a minute.
    huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(name, file, revision=revision))
    if announce:
        log.info("Downloading %s from the Hugging Face Hub, once.", name)
    return Path(huggingface_hub.hf_hub_download(name, file, revision=revision))


def _answer(error: BaseException | None) -> Any:
    """The HTTP response behind it, if there is one. The client wraps some errors in others."""
    while error is not None:
        if (response := getattr(error, "response", None)) is not None:
            return response
        error = error.__cause__
    return None


def _explained(error: Exception, status: int | None, name: str, file: str, revision: str | None) -> UserError:
    """A mistake in the settings stops a sweep. What only this machine or this hour lacks lets it go on."""
    from huggingface_hub import errors

    if isinstance(error, errors.RevisionNotFoundError):
        return UserError(f"{name} has no revision {revision} on the Hugging Face Hub.", "Make the run again.")
    if isinstance(error, errors.GatedRepoError):
        return UserError(f"{name} is a gated model.", "Ask for access on its page of the Hub, and set HF_TOKEN.")
    if isinstance(error, errors.EntryNotFoundError) and status == 404:
        return UserError(
            f"{name} on the Hugging Face Hub has no {file}.",
            "Set model.checkpoint to a whole model. A LoRA adapter must be merged into its base model first.",
        )
    if isinstance(error, errors.HFValidationError) or status in (401, 404):  # 401 hides whether a name is private
        return UserError(
            f"{name} is neither a folder nor a model that the Hugging Face Hub shows you.",
            "Check the spelling of model.checkpoint or, for a private model, HF_TOKEN.",
        )
    if status in _BUSY:
        return Unsuitable(HubBusy(name, status, len(_WAITS) + 1))
    command = f"hf download {name}" + (f" --revision {revision}" if revision else "")
    return Unsuitable(CheckpointNotDownloaded(name, f"HTTP {status}" if status else type(error).__name__, command))
