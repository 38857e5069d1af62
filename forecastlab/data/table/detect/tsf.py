"""The .tsf files of the Monash forecasting archive: a line for each series, with its attributes and its values."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecastlab.data.limits import check_file_cells
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.errors import UserError
from forecastlab.messages.data import StartsOffGrid

_MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}
_SECONDS = {"weekly": 604800, "daily": 86400, "hourly": 3600, "half_hourly": 1800, "minutely": 60}
_FREQ = {"yearly": "YS", "quarterly": "QS", "monthly": "MS", "weekly": "W", "daily": "D", "hourly": "h"}
_MULTIPLE = re.compile(r"(\d+)_(second|minute|hour)s?")


def read_tsf(file: Path, encoding: str) -> Sheet:
    """As a long table. Its series often end on different dates."""
    lines = _lines(file, encoding)
    attributes, frequency = _tags(lines)
    rows = _rows(file, lines, len(attributes))

    lengths = np.array([cells[-1].count(",") + 1 for cells in rows.values()])
    check_file_cells(int(lengths.sum()), file)
    series = np.repeat(np.arange(len(rows)), lengths)
    step = np.arange(len(series)) - np.repeat(lengths.cumsum() - lengths, lengths)
    texts = {name: [cells[at] for cells in rows.values()] for at, name in enumerate(attributes)}
    dated = next((name for name, kind in attributes.items() if kind == "date"), None)
    times = _times(texts.pop(dated), frequency, series, step) if dated else None
    ids = texts.pop(next(iter(texts))) if texts else [str(number + 1) for number in range(len(rows))]

    values = pc.list_flatten(pc.split_pattern(pa.array([cells[-1] for cells in rows.values()], pa.large_string()), ","))
    columns = {"unique_id": pa.array(ids).take(series), "ds": pa.array(step if times is None else times)}
    columns["y"] = pc.if_else(pc.equal(values, "?"), "", values)
    columns |= {name: pa.array(own).take(series) for name, own in texts.items()}
    sheet = Sheet(
        file.name, list(columns), [pa.chunked_array([each]) for each in columns.values()], pd.Index(list(rows))[series]
    )
    sheet.decimal, sheet.own_ends = ".", True
    if times is None:
        sheet.names, sheet.columns = sheet.names[:1] + sheet.names[2:], sheet.columns[:1] + sheet.columns[2:]
        sheet.freq = _FREQ.get(frequency)
        if dated:
            sheet.warnings.append(StartsOffGrid(file.name, frequency or "unknown"))
    return sheet


def _lines(file: Path, encoding: str) -> dict[int, str]:
    """By their numbers. The archive's comments are not UTF-8, so only the other lines must fit the encoding."""
    text = file.read_text("utf-8-sig", errors="surrogateescape")
    numbered = enumerate(text.encode(errors="surrogateescape").splitlines(), 1)
    return {number: line.decode(encoding).strip() for number, line in numbered if line.strip()[:1] not in (b"", b"#")}


def _tags(lines: dict[int, str]) -> tuple[dict[str, str], str]:
    """The type of each attribute, and the frequency."""
    tags = [line.split() for line in lines.values() if line.startswith("@")]
    attributes = {tag[1]: tag[2] for tag in tags if tag[0] == "@attribute" and len(tag) > 2}
    frequency = next((tag[1] for tag in tags if tag[0] == "@frequency" and len(tag) > 1), "")
    return attributes, frequency


def _rows(file: Path, lines: dict[int, str], attributes: int) -> dict[int, list[str]]:
    rows = {number: line.split(":") for number, line in lines.items() if not line.startswith("@")}
    for number, cells in rows.items():
        if len(cells) != attributes + 1:
            raise UserError(
                f"Line {number} of {file.name} has {len(cells)} parts between colons, not {attributes + 1}.",
                "Give it each @attribute, and then its values.",
            )
    if not rows:
        raise UserError(f"{file.name} has no rows of values.", "Give a line for each series after @data.")
    return rows


def _times(starts: list[str], frequency: str, series: np.ndarray, step: np.ndarray) -> np.ndarray | None:
    """[row], or None where the series do not share one grid of dates."""
    first = np.array([f"{text[:10]}T{text[11:].replace('-', ':') or '00:00'}" for text in starts], "datetime64[s]")
    if frequency in _MONTHS:
        months = first.astype("datetime64[M]")
        times = months[series] + step * _MONTHS[frequency]
        return None if np.ptp(months.astype(int) % _MONTHS[frequency]) else times.astype("datetime64[us]")
    seconds = _SECONDS.get(frequency)
    if multiple := _MULTIPLE.fullmatch(frequency):
        seconds = int(multiple[1]) * {"second": 1, "minute": 60, "hour": 3600}[multiple[2]]
    if not seconds or np.ptp(first.astype(int) % seconds):
        return None
    return (first[series] + step * seconds).astype("datetime64[us]")
