"""The folder that `out` names."""

import logging
import shlex
from pathlib import Path

from forecastlab.errors import UserError
from forecastlab.messages.planning import OutLooksLikeFile

log = logging.getLogger(__name__)


def check_out(out: str) -> None:
    """`out` is always a folder. A new one that is named like a workbook is refused, and like another file warned of."""
    path = Path(out).expanduser()
    if out.endswith("/") or (path.is_dir() and any(path.iterdir())):  # Hydra may just have made an empty one
        return
    if path.suffix.lower() in (".xlsx", ".xls", ".xlsm", ".ods"):
        folder, workbook = shlex.quote(str(path.with_suffix(""))), shlex.quote(str(path.with_suffix(".xlsx")))
        raise UserError(
            f"out={out} looks like an Excel file, but out names a folder.",
            f"Set out={folder}, and then for the workbook run: python -m forecastlab.export {folder} {workbook}",
        )
    if path.suffix.lower() in (".csv", ".tsv", ".parquet", ".html", ".pdf") and not path.is_file():
        log.warning("WARNING: %s", OutLooksLikeFile(out))
