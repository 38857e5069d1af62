"""Texts to dates. One format holds for a whole column; where two fit, the user chooses."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from forecastlab.data.table.detect.kinds import INTERVAL, ZONE_NAME
from forecastlab.data.table.detect.months import in_english
from forecastlab.data.time.period_labels import LAST_SHORT_YEAR

_OFFSET = r"(?P<digit>\d)\s*(?:z|utc|gmt|(?:utc|gmt)?\s*(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)$"
_TIME_OF_DAY = r"(?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d(?:[.,]\d+)?))?\s*(?P<half>[ap]m)?"
_ISO = re.compile(r"\d{4}-\d\d-\d\d([t ]\d\d(:\d\d(:\d\d(\.\d+)?)?)?)?|\d{8}t\d{4,6}")
_DAY_FORMATS = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_MONTH_FORMATS = ("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y")


class UnreadableTime(Exception):
    def __init__(self, at: int) -> None:
        self.at = at


class AmbiguousDate(Exception):
    def __init__(self, at: int, one: pd.Timestamp, other: pd.Timestamp) -> None:
        self.at, self.one, self.other = at, one, other


@dataclass(frozen=True, eq=False)
class Dates:
    wall: pd.DatetimeIndex  # as a local clock shows them
    offsets: pd.TimedeltaIndex | None = None  # from UTC, where the text says
    dayfirst: bool | None = None  # where the text puts the year last


def read_dates(texts: list[str], dayfirst: bool | None, time_format: str | None = None) -> Dates:
    cells = pd.Series(texts, dtype="str")
    _refuse(~cells.str.contains(r"\d"))  # pandas would read "today"
    if time_format:
        stamps = pd.to_datetime(cells, format=time_format, errors="coerce", utc=True)
        if stamps.isna().any():
            stamps = pd.to_datetime(_starts(cells), format=time_format, errors="coerce", utc=True)
        instants = _require_all(stamps).tz_localize(None)
        return Dates(instants, instants - instants if "%z" in time_format else None)
    cells, offsets = _without_offsets(_starts(cells.str.replace("[\xa0\u202f]", " ", regex=True)).str.lower())
    if _ISO.fullmatch(cells[0]) and cells.str.fullmatch(_ISO.pattern).all():
        stamps = pd.to_datetime(cells.str.upper(), format="ISO8601", errors="coerce")
        if stamps.notna().all():
            return Dates(_require_all(stamps), offsets)
    ending = rf"(?:[\s,_]+|t|:){_TIME_OF_DAY}$"
    codes, days = pd.factorize(cells.str.replace(ending, "", regex=True))
    try:
        midnights, dayfirst = _days(pd.Series(days), dayfirst)
    except (UnreadableTime, AmbiguousDate) as fault:
        fault.at = int(np.argmax(codes == fault.at))
        raise
    return Dates(midnights[codes] + _since_midnight(_extract(cells, ending)), offsets, dayfirst)


def _starts(cells: pd.Series) -> pd.Series:
    """Of intervals, where the first cell is one."""
    if not re.search(f"{INTERVAL}|{ZONE_NAME}", cells[0], re.IGNORECASE):
        return cells
    return cells.map(lambda text: re.sub(f"(?i){ZONE_NAME}", "", re.sub(f"(?i){INTERVAL}", r"\1", text)))


def read_times_of_day(texts: list[str]) -> pd.TimedeltaIndex:
    """Of an interval such as 08:00-09:00, its start."""
    cells = pd.Series(texts, dtype="str").str.lower().str.replace(r"^(\d+)\.(\d+)\.", r"\1:\2:", regex=True)
    parts = _extract(cells, rf"^{_TIME_OF_DAY}(?:\s*-\s*[\d:]+)?$")
    _refuse(parts["h"].isna())
    return _since_midnight(parts)


def _extract(cells: pd.Series, pattern: str) -> pd.DataFrame:
    """As `cells.str.extract`, without its loop in Python."""
    found = pc.extract_regex(pa.array(cells, pa.large_string()), pattern)
    parts = {field.name: part.to_pandas() for field, part in zip(found.type, found.flatten(), strict=True)}
    return pd.DataFrame({name: part.mask(part == "") for name, part in parts.items()})


def _since_midnight(parts: pd.DataFrame) -> pd.TimedeltaIndex:
    hour, minute, second = (parts[key].str.replace(",", ".").astype(float).fillna(0) for key in "hms")
    half = parts["half"].notna()
    _refuse((hour > np.where(half, 12, 24)) | (minute > 59) | (second >= 60))
    hour = hour.where(~half, hour % 12 + np.where(parts["half"] == "pm", 12, 0))
    return pd.to_timedelta(((hour * 3600 + minute * 60 + second) * 1e6).round().to_numpy(np.int64), "us")


def _without_offsets(cells: pd.Series) -> tuple[pd.Series, pd.TimedeltaIndex | None]:
    if _ISO.fullmatch(cells[0]) and (cells.str.len() == len(cells[0])).all():  # none has room for an offset
        return cells, None
    carries = cells.str.contains(r"\d:\d\d(?::[\d.,]+)?\s*(?:z|utc|gmt|(?:utc|gmt)?\s*[-+]\d[\d:]*)$")
    if not carries.any():
        return cells, None
    _refuse(carries if carries.mean() < 0.5 else ~carries)
    parts = _extract(cells, _OFFSET)
    minutes = parts["hours"].astype(float).fillna(0) * 60 + parts["minutes"].astype(float).fillna(0)
    _refuse(minutes > 15 * 60)
    signed = np.where(parts["sign"] == "-", -minutes, minutes).astype(np.int64)
    return cells.str.replace(_OFFSET, r"\1", regex=True), pd.to_timedelta(signed, "min").as_unit("us")


def _days(cells: pd.Series, dayfirst: bool | None) -> tuple[pd.DatetimeIndex, bool | None]:
    dotted = cells.str.fullmatch(r"\d+\.\d+\.\d+").all()
    if cells.str.contains("[a-z]").any():
        cells = cells.map(in_english)
    for pattern, replacement in (
        (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", ""),
        (r"(?<![a-z])([a-z]{3})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)(?![a-z])", r"\1"),
        (r"[-/.,'\s年月日]+|(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)", " "),
        (r"^ | $", ""),
        (r" m ", " "),
    ):
        cells = cells.map(lambda text, p=pattern, r=replacement: re.sub(p, r, text))

    readings = {form: _parsed(cells, form) for form in _DAY_FORMATS + _MONTH_FORMATS}
    if cells.str.fullmatch(r"\d{6}").any():
        del readings["%Y%m%d"]
    year = "%y" if cells.str.fullmatch(r"\d\d? \d\d? \d\d").mean() > 0.5 else "%Y"
    orders = {True: _parsed(cells, f"%d %m {year}"), False: _parsed(cells, f"%m %d {year}")}
    if dayfirst is None and dotted and orders[True].notna().all():
        dayfirst = True
    orders = {order: dates for order, dates in orders.items() if dayfirst in (None, order)}

    for form, dates in readings.items():
        if dates.notna().all():
            if form == "%b %y" and len(set(dates.month)) > 1 and np.mean(np.diff(dates.month) == 0) > 0.6:
                raise UnreadableTime(0)  # Jan-01, Jan-02: days without a year
            return dates, None
    whole = {order: dates for order, dates in orders.items() if dates.notna().all()}
    if not whole:
        _require_all(max([*readings.values(), *orders.values()], key=lambda dates: dates.notna().sum()))
    order, dates = min(whole.items(), key=lambda reading: not _month_starts(reading[1]))
    rivals = [] if _month_starts(dates) else list(whole.values())
    if year == "%y" and (year_first := _parsed(cells, "%y %m %d")).notna().all() and dayfirst is None:
        span, rival_span = np.ptp(dates.asi8), np.ptp(year_first.asi8)
        if rival_span < span:
            rivals.append(year_first)
    for rival in rivals:
        differs = rival != dates
        if differs.any():
            at = int(differs.argmax())
            raise AmbiguousDate(at, dates[at], rival[at])
    return dates, order


def _month_starts(dates: pd.DatetimeIndex) -> bool:
    """True for the first days of months over several years. With day and month swapped, all would be in January."""
    return bool((dates.day == 1).all() and len(set(dates.year)) > 1 and len(set(dates.month)) > 1)


def _parsed(cells: pd.Series, form: str) -> pd.DatetimeIndex:
    dates = pd.DatetimeIndex(pd.to_datetime(cells, format=form, errors="coerce")).as_unit("us")
    if "%y" in form:
        return dates.where(dates.year <= LAST_SHORT_YEAR, dates - pd.DateOffset(years=100))
    return dates


def _require_all(stamps: pd.Series | pd.DatetimeIndex) -> pd.DatetimeIndex:
    _refuse(pd.isna(stamps))
    return pd.DatetimeIndex(stamps).as_unit("us")


def _refuse(faulty: pd.Series | np.ndarray) -> None:
    if faulty.any():
        raise UnreadableTime(int(np.argmax(faulty)))
