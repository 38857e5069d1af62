"""The largest inputs that are read. Each is checked before the memory for it is taken."""

from pathlib import Path

from forecastlab.errors import UserError

MAX_FILE_BYTES = 2_000_000_000  # once unpacked
MAX_CELLS = 250_000_000  # rows x series x (target and covariates), gaps included
MAX_ROWS = 20_000_000  # steps from the first to the last, gaps included
MAX_LEVELS = 100  # of a categorical covariate


def checked_file(path: str | None, key: str, folders: bool = False) -> Path:
    if not path:
        raise UserError(f"{key} is not set.", f"Add {key}=FILE to the command.")
    file = Path(path).expanduser()
    if file.is_dir() and folders:
        return file
    if not file.is_file():
        raise UserError(f"There is no file {file.absolute()}.", f"Set {key} to a file on this machine.")
    check_bytes(file.stat().st_size, file)
    return file


def check_bytes(size: int, file: Path) -> None:
    if size > MAX_FILE_BYTES:
        raise UserError(
            f"{file} holds more than the limit of {MAX_FILE_BYTES:,} bytes.",
            "Keep only the series, columns and years that you need.",
        )


def check_file_cells(cells: int, file: Path) -> None:
    if cells > MAX_CELLS:
        raise UserError(
            f"{file.name} holds {cells:,} cells, and the limit is {MAX_CELLS:,}.",
            "Keep only the columns that you need.",
        )


def check_panel_cells(rows: int, series: int, variables: int) -> None:
    cells = rows * series * variables
    if cells > MAX_CELLS:
        raise UserError(
            f"With its gaps, the data has {rows:,} steps of {series:,} series and {variables:,} variables, which makes "
            f"{cells:,} cells, and the limit is {MAX_CELLS:,}.",
            "Keep fewer series or covariates, or set a coarser data.freq with data.duplicates; "
            "if the series lie in different years, set data.align=end.",
        )
