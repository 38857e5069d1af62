"""The tables that a page lists and offers for download."""

import base64
import gzip
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

_FILE_BYTES = 1_200_000  # of all, compressed
FORECAST_FILES = {
    "what_if.csv": "The base plan's forecast, the what-if's, and the change, for every series and date",
    "forecast.csv": "The forecast and its range, for every series and date",
    "cumulative.csv": "Each series' total from the first date through each later one",
    "totals.csv": "The forecast of every total, for every date",
    "cumulative_totals.csv": "Each total from the first date through each later one",
    "effects.csv": "Each forecast, split into its usual level and the effects of holidays and planned values",
}
REPORT_FILES = FORECAST_FILES | {
    "series.csv": "Each series' errors on past dates",
    "score.csv": "How the last forecast did, for each series",
    "leaderboard.csv": "Each model's errors on past dates",
    "summary.csv": "Each model's standing over all data sets",
}
SCORE_FILES = {
    "series.csv": "Each series' errors, the worst first",
    "rows.csv": "Every forecast beside the value that came",
}


class Download(NamedTuple):
    name: str
    meaning: str
    content: str | None  # as base64 of gzip; None where it is too large for the page


def downloads(folder: Path, meanings: Mapping[str, str]) -> list[Download]:
    found, left = [], _FILE_BYTES
    for name, meaning in meanings.items():
        if not (path := folder / name).exists():
            continue
        packed = gzip.compress(path.read_bytes(), 6, mtime=0) if path.stat().st_size <= 10 * left else None
        if packed is None or len(packed) > left:
            found.append(Download(name, meaning, None))
        else:
            found.append(Download(name, meaning, base64.b64encode(packed).decode()))
            left -= len(packed)
    return found
