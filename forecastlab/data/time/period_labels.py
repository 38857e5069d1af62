"""Labels of whole periods to their first days: years, fiscal years, halves, quarters and weeks."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecastlab.data.time.weeks import WeekCalendar, read_weeks

LAST_SHORT_YEAR = 2039  # two-digit years run from 1940 to this
_GAP = r"[-/_ .,:']*"
_YEAR = rf"(?P<fiscal>fy{_GAP})?(?P<year>\d{{4}}|\d\d)(?:[-/](?P<until>\d{{4}}|\d\d))?"
_PART = rf"(?P<kind>q|qtr|quarter|h|s|w|wk|week|cw|kw){_GAP}(?P<part>\d\d?)"
_FORMS = tuple(
    re.compile(form)
    for form in (
        rf"{_YEAR}{_GAP}{_PART}",
        rf"{_PART}(?:(?=fy)|(?=\d{{4}}$)|[-/_ .,:']+){_YEAR}",
        rf"(?P<part>\d)(?P<kind>q|h){_GAP}{_YEAR}",
        rf"{_YEAR}[-/ ]+(?P<part>\d)(?P<kind>q|h)",
        rf"(?:[xyf]|yr)?{_YEAR}(?: \[yr\d{{4}}\])?",
    )
)
_MONTHS_A_PART = {"q": 3, "h": 6, "s": 6}


class PeriodLabel(NamedTuple):
    year: int
    fiscal: bool  # by its prefix
    until: int | None  # the number after a dash: the next year, a week or a month
    kind: str  # q, h, s or w, or empty for a whole year
    part: int

    @staticmethod
    def of(text: str) -> "PeriodLabel | None":
        """Of a text in lower case."""
        found = next(
            filter(None, (form.fullmatch(text.replace("\u2013", "-").replace("\xa0", " ")) for form in _FORMS)), None
        )
        if not found:
            return None
        parts = found.groupdict()
        kind, year = (parts.get("kind") or "").replace("cw", "w").replace("kw", "w")[:1], int(parts["year"])
        if len(parts["year"]) == 2:
            if not (parts["fiscal"] or kind == "q"):
                return None
            year += 2000 if year + 2000 <= LAST_SHORT_YEAR else 1900
        until = int(parts["until"]) if parts["until"] else None
        label = PeriodLabel(year, bool(parts["fiscal"]), until, kind, int(parts.get("part") or 1))
        may_be_a_week = until is not None and until <= 53 and not kind and not label.fiscal
        return label if 1000 <= year <= 2999 and (until is None or label.spans_two_years or may_be_a_week) else None

    @property
    def spans_two_years(self) -> bool:
        return self.until in (self.year + 1, (self.year + 1) % 100)


class PeriodStarts(NamedTuple):
    starts: pd.DatetimeIndex  # NaT for a label that is wrong, or unlike the first
    fiscal: bool = False
    weeks: WeekCalendar | None = None


def read_period_labels(texts: list[str], weeks: WeekCalendar | None, called_week: bool) -> PeriodStarts | None:
    """None where they are dates or months. `called_week` says that the column's name speaks of weeks."""
    if not PeriodLabel.of(texts[0]):
        return None
    found = list(map(PeriodLabel.of, texts))
    first = found[0]
    assert first is not None
    alike = np.array(
        [bool(each and (each.kind, each.until is None) == (first.kind, first.until is None)) for each in found]
    )
    labels = [each if each and same else first for each, same in zip(found, alike, strict=True)]
    years, parts = np.array([each.year for each in labels]), np.array([each.part for each in labels])

    is_week = first.kind == "w"
    if first.until is not None and not first.kind:  # such as 2023-04
        spans, parts = np.array([each.spans_two_years for each in labels]), np.array([each.until for each in labels])
        if spans.mean() > 0.6 and (len(labels) > 1 or first.fiscal or not 1 <= first.until <= 12) and not called_week:
            alike, parts = alike & spans, np.ones(len(labels), int)
        # One mistyped month is no reason to take the others for weeks.
        elif called_week or weeks or len(set(parts[parts > 12])) > 1 or parts.min() > 12:
            is_week = True
        else:
            return None
    if is_week:
        starts, calendar = read_weeks(years, parts, weeks)
        return PeriodStarts(starts.where(alike), first.fiscal, calendar)
    months = (parts - 1) * _MONTHS_A_PART.get(first.kind, 0)
    starts = pd.DatetimeIndex((12 * (years - 1970) + months).astype("datetime64[M]").astype("datetime64[us]"))
    return PeriodStarts(starts.where(alike & (months >= 0) & (months < 12)), first.fiscal or first.until is not None)
