"""Write a file that stands alone among the user's, and keep an earlier one that they have edited.

No manifest lies beside such a file, so the hashes of what we wrote are noted in the cache folder. Without that note,
the earlier file is kept too.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from forecastlab.messages.studies import EditedFileKept
from forecastlab.support.files import atomically, file_hash, free_name

log = logging.getLogger(__name__)


@contextmanager
def replacing_own(path: Path) -> Iterator[Path]:
    """As `atomically`."""
    notes = user_cache_path("forecastlab") / "written"
    with atomically(path) as scratch:
        yield scratch
        new = file_hash(scratch)
        if path.exists() and (old := file_hash(path)) != new and not (notes / old).exists():
            log.warning("WARNING: %s", EditedFileKept(str(path), path.rename(free_name(path)).name))
    with suppress(OSError):  # the home folder may be read-only
        notes.mkdir(parents=True, exist_ok=True)
        (notes / new).touch()
