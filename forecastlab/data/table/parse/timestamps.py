"""The timestamp of each row, from one time column or several."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from forecastlab.data.table.advice import Choice, Unsettled
from forecastlab.data.table.detect.kinds import TIME_PARTS, is_year, without_flag, words
from forecastlab.data.table.detect.months import in_english, month_number, quarter_number
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet, factorize
from forecastlab.data.table.detect.steps import MOST_LABELS, holds_fiscal_years
from forecastlab.data.table.parse.dates import AmbiguousDate, UnreadableTime, read_dates, read_times_of_day
from forecastlab.data.time.period_labels import read_period_labels
from forecastlab.data.time.weeks import WeekCalendar, Weeks, read_weeks
from forecastlab.errors import UserError
from forecastlab.messages.data import FiscalPeriodsDated, FlagsDropped, WeeksDated

_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_PARTS_BY_LETTER = {"m": "month", "q": "quarter", "w": "week"}
_STEP_WORDS = {"step", "steps", "iteration", "iter", "counter", "tokens"}
_TIME_WORDS = {"time", "timestamp", "date", "datetime", "unix", "epoch", "ts", "utc"}
_USUAL_UNIX_SECONDS = (6.3e8, 2.2e9)  # from 1990 to 2039


@dataclass(frozen=True, eq=False)
class Timestamps:
    codes: np.ndarray  # [row]: its place in `values`
    values: pd.Index  # dates or whole numbers, in no order, and maybe with repeats
    sheet: Sheet  # that the rows came from, for messages
    wall: pd.DatetimeIndex | None = None  # where the stamps have a timezone: as local clocks showed them
    dayfirst: bool | None = None
    weeks: WeekCalendar | None = None  # where they were numbered weeks

    def __post_init__(self) -> None:
        """Dates count microseconds. pandas 2 turns them into nanoseconds at every chance."""
        for name in ("values", "wall"):
            if isinstance(stamps := getattr(self, name), pd.DatetimeIndex):
                object.__setattr__(self, name, stamps.as_unit("us"))

    @property
    def dated(self) -> bool:
        return isinstance(self.values, pd.DatetimeIndex)

    @property
    def local(self) -> pd.Index:
        return self.values if self.wall is None else self.wall

    def name(self, code: int) -> str:
        """One stamp and its first row, for a message."""
        row = int(np.argmax(self.codes == code))
        return f"{str(self.values[code]).removesuffix(' 00:00:00')} in {self.sheet.where(row)}"


def read_timestamps(sheet: Sheet, columns: list[int], settings: TableSettings) -> Timestamps:
    if len(columns) > 1:
        return _joined(sheet, columns, settings)
    return _single(sheet, columns[0], settings)


def in_timezone(timestamps: Timestamps, timezone: str | None, series: np.ndarray) -> Timestamps:
    """Where a clock change repeats an hour, the order of a series' rows in the file tells the two times apart."""
    if not timezone or not timestamps.dated:
        return timestamps
    stamps, codes = timestamps.values, timestamps.codes
    if stamps.tz is not None:
        stamps = stamps.tz_convert(timezone)
        return replace(timestamps, values=stamps, wall=stamps.tz_localize(None))
    if (stamps == stamps.normalize()).all():
        return timestamps
    one, other = (stamps.tz_localize(timezone, np.full(len(stamps), dst), "NaT") for dst in (True, False))
    if one.hasnans:
        code = int(one.isna().argmax())
        raise UserError(
            f"{timestamps.name(code)} does not exist in {timezone}: the clocks skip it.",
            "Check data.timezone, or leave it out and set data.duplicates=mean for the hours that repeat.",
        )
    twice = np.flatnonzero(one != other)
    rows = np.flatnonzero(np.isin(codes, twice))
    descending = np.median(np.diff(stamps.asi8[codes[np.argsort(series, kind="stable")]]), axis=None) < 0
    later = rows[
        pd.Series(rows).groupby([series[rows], stamps.asi8[codes[rows]]]).cumcount(ascending=not descending) > 0
    ]
    codes = codes.copy()
    repeated, place = np.unique(codes[later], return_inverse=True)
    codes[later] = len(stamps) + place
    stamps = one.where(one <= other, other).append(one.where(one > other, other)[repeated])
    return replace(timestamps, codes=codes, values=stamps, wall=stamps.tz_localize(None))


@contextmanager
def _as_user_errors(sheet: Sheet, column: int, codes: np.ndarray) -> Iterator[None]:
    try:
        yield
    except UnreadableTime as fault:
        raise UserError(
            f"{sheet.quote(int(np.argmax(codes == fault.at)), column)}, which is not a time, or not written like the "
            "others.",
            "Mend it; or check data.time, or set data.time_format to a pattern such as %d/%m/%Y.",
        ) from None
    except AmbiguousDate as fault:
        raise Unsettled(
            f"{sheet.quote(int(np.argmax(codes == fault.at)), column)}, which may be {fault.one:%d %B %Y} or "
            f"{fault.other:%d %B %Y}.",
            "data.time_format takes any other pattern, such as %y/%m/%d.",
            [Choice("dayfirst", True), Choice("dayfirst", False)],
        ) from None


def _single(sheet: Sheet, column: int, settings: TableSettings) -> Timestamps:
    if pa.types.is_temporal(sheet.columns[column].type):
        codes, distinct = factorize(sheet.columns[column])
        stamps = pd.DatetimeIndex(distinct.to_pandas()).as_unit("us")
        with _as_user_errors(sheet, column, codes):
            _refuse(stamps.isna())
        return Timestamps(codes, stamps, sheet, stamps.tz_localize(None) if stamps.tz else None)
    codes, texts = sheet.factors(column)
    if len(texts) <= MOST_LABELS and (flagged := [text for text in texts if without_flag(text) != text]):
        sheet.notes.append(FlagsDropped(len(flagged), flagged[0]))
        texts = list(map(without_flag, texts))
    pattern = settings.time_format if "%" in (settings.time_format or "") else None
    with _as_user_errors(sheet, column, codes):
        if sheet.kind(column) == "number" and not pattern:
            stamps = _from_numbers(sheet, column, _numbers(texts), settings)
            if isinstance(stamps, Weeks):
                return _of_weeks(codes, stamps, sheet, settings)
            return Timestamps(codes, stamps, sheet, stamps.tz_localize(None) if getattr(stamps, "tz", 0) else None)
        called_week = "week" in sheet.name(column).lower()
        labels = None if pattern else read_period_labels(_lowered(texts), settings.weeks, called_week)
        if labels:
            _refuse(labels.starts.isna())
            if labels.fiscal:
                sheet.notes.append(FiscalPeriodsDated(texts[0], str(labels.starts[0].date())))
            if labels.weeks:
                return _of_weeks(codes, Weeks(labels.starts, labels.weeks), sheet, settings)
            return Timestamps(codes, labels.starts, sheet)
        try:
            dates = read_dates(texts, settings.dayfirst, pattern)
        except (ValueError, re.error) as error:
            reason = "it names a part of the time twice" if isinstance(error, re.error) else error
            raise UserError(
                f"data.time_format={pattern} is not a pattern: {reason}.",
                "Use one such as %d/%m/%Y. Of a time from - to, give that of its start.",
            ) from None
    if dates.offsets is None:
        return Timestamps(codes, dates.wall, sheet, dayfirst=dates.dayfirst)
    instants = (dates.wall - dates.offsets).tz_localize("UTC")
    latest = dates.offsets[instants.argmax()]
    hours, minutes = divmod(abs(latest).seconds // 60, 60)
    zone = f"UTC{'-' if latest.days < 0 else '+'}{hours:02}:{minutes:02}" if latest else "UTC"
    return Timestamps(codes, instants.tz_convert(zone), sheet, dates.wall, dates.dayfirst)


def _lowered(labels: list[str]) -> list[str]:
    lowered = [label.lower() for label in labels]
    return list(map(in_english, lowered)) if len(labels) <= MOST_LABELS else lowered


def _of_weeks(codes: np.ndarray, weeks: Weeks, sheet: Sheet, settings: TableSettings) -> Timestamps:
    _refuse(weeks.starts.isna())
    if not settings.weeks:
        sheet.notes.append(WeeksDated(weeks.calendar))
    return Timestamps(codes, weeks.starts, sheet, weeks=weeks.calendar)


def _numbers(texts: list[str]) -> np.ndarray:
    numbers = pd.to_numeric(pd.Series(texts, dtype="str").str.replace(",", "."), errors="coerce").to_numpy(float)
    _refuse(~(abs(numbers) < 2.0**63))
    return numbers


def _from_numbers(sheet: Sheet, column: int, numbers: np.ndarray, settings: TableSettings) -> pd.Index | Weeks:
    """Steps stay numbers. Years, 20240131, Unix times and a spreadsheet's day numbers become dates."""
    name, usual = set(words(sheet.name(column))), np.median(numbers)
    whole, digits = numbers.astype(np.int64), len(str(int(abs(usual))))
    stated = settings.time_format or ("steps" if name & _STEP_WORDS and not name & _TIME_WORDS else None)
    if stated is None and 20_000 < usual < 70_000:
        if name.isdisjoint(("date", "datetime", "datum", "timestamp", "month", "week")):
            raise Unsettled(
                f"{sheet.quote(0, column)}, which may be a spreadsheet's number for a date, or a step.",
                choices=[Choice("time_format", "excel"), Choice("time_format", "steps")],
            )
        stated = "excel"
    if stated == "excel":
        _refuse((numbers < 0) | (numbers > 2e6))
        seconds = np.round(numbers * 86400)
        rounded = np.round(seconds / 60) * 60  # five decimals of a day are accurate only to a second
        seconds = rounded if (abs(rounded - seconds) <= 5).all() else seconds
        return (pd.Timestamp("1899-12-30") + pd.to_timedelta(seconds.astype(np.int64), "s")).as_unit("us")
    if stated is None and (whole == numbers).all():
        texts = pd.Index(whole).astype(str)
        official = name in ({"time", "period"}, {"ref", "date"}) and all(map(is_year, texts))  # SDMX, Statistics Canada
        if digits == 4 and (official or not name.isdisjoint(TIME_PARTS["year"])):
            return _parse_exactly(texts, "%Y", 4)
        if digits in _COMPACT and 1900 <= usual // 10 ** (digits - 4) <= 2035:
            if digits == 6 and (
                settings.weeks or re.search("week|wk", "".join(name)) or np.mean(whole % 100 > 12) > 0.5
            ):
                _refuse(texts.str.len() != 6)
                return read_weeks(whole // 100, whole % 100, settings.weeks)
            if pd.to_datetime(texts, format=_COMPACT[digits], errors="coerce").notna().mean() > 0.9:
                return _parse_exactly(texts, _COMPACT[digits], digits)
    if stated == "unix" or (stated is None and digits in (9, 10, 13, 16, 19)):
        microseconds = numbers * {13: 1e3, 16: 1, 19: 1e-3}.get(digits, 1e6)
        seconds = np.median(microseconds) / 1e6
        if not (stated or name & _TIME_WORDS or _USUAL_UNIX_SECONDS[0] < seconds < _USUAL_UNIX_SECONDS[1]):
            raise Unsettled(
                f"{sheet.quote(0, column)}, which may be a Unix time, or a step.",
                choices=[Choice("time_format", "unix"), Choice("time_format", "steps")],
            )
        _refuse(abs(microseconds) > 1e17)
        return pd.to_datetime(np.round(microseconds).astype(np.int64), unit="us", utc=True).as_unit("us")
    _refuse(whole != numbers)
    return pd.Index(whole)


def _parse_exactly(texts: pd.Index, form: str, length: int) -> pd.DatetimeIndex:
    dates = pd.to_datetime(texts, format=form, errors="coerce")
    _refuse(dates.isna() | (texts.str.len() != length))
    return dates.as_unit("us")


def _joined(sheet: Sheet, columns: list[int], settings: TableSettings) -> Timestamps:
    """A date and a time of day, or the parts of a date. A column's name says which part it is, or else its place."""
    named = {c: part for c in columns for part, names in TIME_PARTS.items() if set(words(sheet.name(c))) & set(names)}
    dated = [column for column in columns if sheet.kind(column) == "date"]
    if not dated and "year" not in named.values() and len(sheet.cell(0, columns[0])) > 4:
        dated = columns[:1]
    if dated and named.get(columns[-1]) in ("quarter", "month", "week") and holds_fiscal_years(sheet, dated[0]):
        return _of_fiscal_years(sheet, dated[0], columns[-1], named[columns[-1]], settings)
    order = list(_SECONDS) if dated else ["year", "month", "day", *_SECONDS]
    unnamed = iter(part for part in order if part not in [named[c] for c in named if c not in dated])
    parts, seconds = {}, np.zeros(len(sheet))
    for column in columns:
        if dated and column == dated[0]:
            continue
        codes, texts = sheet.factors(column)
        with _as_user_errors(sheet, column, codes):
            if sheet.kind(column) in ("clock", "date"):  # 18.00.00 looks like a date
                seconds += read_times_of_day(texts).total_seconds().to_numpy()[codes]
                continue
            lettered = _PARTS_BY_LETTER.get(texts[0][:1].lower()) if texts[0][1:].isdecimal() else None
            spelt = "quarter" if quarter_number(texts[0]) else "month" if month_number(texts[0]) else None
            part = spelt or named.get(column) or lettered or next(unnamed, "")
            if part in parts or not part or (dated and part not in _SECONDS):
                raise UserError(
                    f"The columns {sheet.listing(columns)} do not add up to one time.",
                    "Set data.time to a date and a time of day, or to a year, a month, a day and an hour.",
                )
            numbers = _numbers(list(map(_part_in_digits, texts)))
            _refuse((numbers < 0) | (numbers > {"hour": 24, "minute": 59, "second": 59}.get(part, 9999)))
            if part == "year":
                _refuse(numbers < 1000)
            parts[part] = numbers[codes]
    seconds += sum(parts.pop(part, 0) * length for part, length in _SECONDS.items())
    days = _single(sheet, dated[0], settings) if dated else _from_date_parts(sheet, columns, parts, settings)
    codes, stamps = pd.factorize(days.values[days.codes] + pd.to_timedelta(np.round(seconds * 1e6).astype(int), "us"))
    return Timestamps(codes, stamps, sheet, stamps.tz_localize(None) if stamps.tz else None, days.dayfirst, days.weeks)


def _part_in_digits(text: str) -> str:
    number = month_number(text) or month_number(text[:3]) or quarter_number(text)
    return str(number or without_flag(text).lstrip("QqWwMm"))


def _of_fiscal_years(sheet: Sheet, year: int, within: int, part: str, settings: TableSettings) -> Timestamps:
    if part != "quarter":
        raise UserError(
            f"{sheet.quote(0, year)}, a fiscal year, so the calendar year of each {sheet.name(within)} is unclear.",
            "Add a column of dates, and name it in data.time.",
        )
    codes, texts = sheet.factors(within)
    with _as_user_errors(sheet, within, codes):
        quarters = _numbers([text.lstrip("Qq") for text in texts])
        _refuse(~np.isin(quarters, (1, 2, 3, 4)))
    years = _single(sheet, year, settings)
    parts = {"year": years.values.year.to_numpy()[years.codes], "quarter": quarters[codes]}
    return _from_date_parts(sheet, [year, within], parts, settings)


def _from_date_parts(
    sheet: Sheet, columns: list[int], parts: dict[str, np.ndarray], settings: TableSettings
) -> Timestamps:
    frame = pd.DataFrame(parts).astype(np.int64)
    codes, distinct = frame.groupby(list(parts), sort=False).ngroup().to_numpy(), frame.drop_duplicates()
    if "year" not in parts:
        raise UserError(f"The columns {sheet.listing(columns)} hold no year.", "Add a year or a date to data.time.")
    weeks = None
    if "week" in parts and "day" not in parts:
        weeks = read_weeks(distinct["year"].to_numpy(), distinct["week"].to_numpy(), settings.weeks)
        days = weeks.starts
    else:
        if "day" in parts and "month" not in parts:
            texts, form = distinct["year"].astype(str) + " " + distinct["day"].astype(str), "%Y %j"
        else:
            distinct = distinct.assign(month=distinct.get("month", 3 * distinct.get("quarter", 1) - 2))
            distinct = distinct.assign(day=distinct.get("day", 1)).astype(str)
            texts, form = distinct["year"] + " " + distinct["month"] + " " + distinct["day"], "%Y %m %d"
        days = pd.DatetimeIndex(pd.to_datetime(texts, format=form, errors="coerce")).as_unit("us")
    if days.hasnans:
        row = int(days.isna()[codes].argmax())
        cells = ", ".join(f"{sheet.name(column)} {sheet.cell(row, column)}" for column in columns)
        raise UserError(f"{cells} in {sheet.where(row)} is not a date.", "Mend it, or check data.time.")
    return _of_weeks(codes, weeks, sheet, settings) if weeks else Timestamps(codes, days, sheet)


def _refuse(faulty: np.ndarray) -> None:
    if faulty.any():
        raise UnreadableTime(int(np.argmax(faulty)))
