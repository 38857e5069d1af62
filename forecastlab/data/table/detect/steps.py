"""Of the times that a table lists, those that are its steps."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from forecastlab.data.table.detect.kinds import is_year, kind, without_flag
from forecastlab.data.table.detect.months import in_english
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet, is_text
from forecastlab.data.time.period_labels import PeriodLabel
from forecastlab.messages.data import CountedFromStart, FlagsDropped, LongerPeriodsDropped

MOST_LABELS = 5000  # more times than that are stamps, which people do not annotate
COUNTERS = {"nth minute": "minutes", "nth hour": "hours", "nth day": "days", "nth week": "weeks"}
COUNTERS |= {"nth month": "months", "nth year": "years"}
_START = re.compile(r"(?i)(?:start ?date\W+|^\W*(?=\d{8}-\d{8}$))(\d{4})-?(\d\d)-?(\d\d)\b")


def stated_start(sheet: Sheet) -> pd.Timestamp | None:
    """As in `# Start date: 20240304` above the table."""
    found = next(filter(None, map(_START.search, reversed(sheet.titles))), None)
    start = pd.to_datetime("".join(found.groups()), format="%Y%m%d", errors="coerce") if found else pd.NaT
    return None if pd.isna(start) else start


def with_counters_dated(sheet: Sheet, settings: TableSettings) -> Sheet:
    """Web analytics count days, weeks or months from 0, in a column such as `Nth day`."""
    start = stated_start(sheet)
    if start is None or settings.start or settings.time_format:
        return sheet
    for name, unit in COUNTERS.items():
        for column in sheet.called(name):
            codes, texts = sheet.factors(column)
            if not all(text.isdecimal() and int(text) < (100 if unit == "years" else 50_000) for text in texts):
                continue
            first = start.replace(day=1) if unit in ("months", "years") else start
            times = pa.array([str(first + pd.DateOffset(**{unit: int(text)})) for text in texts], pa.large_string())
            columns = list(sheet.columns)
            columns[column] = pa.chunked_array([times.take(codes)])
            sheet.notes.append(CountedFromStart(sheet.name(column), str(first.date())))
            return replace(sheet, columns=columns)
    return sheet


def with_plain_headings(sheet: Sheet) -> Sheet:
    """Where times run across, an estimate such as `2023E` is a step like those before it."""
    if len(sheet.names) > MOST_LABELS or sum(is_year(name) or kind(name) == "date" for name in sheet.names) < 3:
        return sheet
    known = set(sheet.names)
    names = [name if without_flag(name) in known else without_flag(name) for name in sheet.names]
    if flagged := [old for old, new in zip(sheet.names, names, strict=True) if old != new]:
        sheet.warnings.append(FlagsDropped(len(flagged), flagged[0]))
    return replace(sheet, names=names)


def without_longer_periods(sheet: Sheet, time: list[int]) -> Sheet:
    """Statistics offices list years and quarters above the months, or a year's mean as month M13."""
    if not time or not is_text(sheet.columns[time[-1]]) or not _months_in(sheet.cell(0, time[-1])):
        return sheet
    codes, texts = sheet.factors(time[-1])
    if len(texts) > MOST_LABELS:
        return sheet
    months = np.array(list(map(_months_in, texts)))
    longer = months > months.min()
    # One or two such labels are typing errors, and are refused where they are read.
    if months.min() == 0 or (longer.sum() < 3 and len(time) == 1) or not longer.any() or longer.mean() > 0.5:
        return sheet
    dropped = longer[codes]
    sheet.warnings.append(LongerPeriodsDropped(int(dropped.sum()), texts[int(longer.argmax())]))
    return sheet.take(np.flatnonzero(~dropped))


def holds_fiscal_years(sheet: Sheet, column: int) -> bool:
    """Such as FY2015 or 2015-16. One row of 2005-06 could be a month, so all are looked at."""
    labels = (PeriodLabel.of(without_flag(text).lower()) for text in sheet.factors(column)[1])
    return all(label and not label.kind and (label.fiscal or label.spans_two_years) for label in labels)


def _months_in(label: str) -> int:
    """0 for anything but a year, a quarter or a month."""
    plain = in_english(without_flag(label).lower())
    for months, form in (
        (12, r"\d{4}|m13|q05"),
        (3, r"(\d{4}[- ]?)?q0?[1-4]|q[1-4] \d{4}"),
        (1, r"\d{4}[- ][a-z]{3}|[a-z]{3} \d{4}|m\d\d|\d{4}[-m]\d\d"),
    ):
        if re.fullmatch(form, plain):
            return months
    return 0
