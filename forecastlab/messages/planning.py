"""What is said of totals, holidays, launches, covariates, what-ifs and the score of a delivered forecast."""

from forecastlab.messages.base import Message, Names


class DeliveryNote(Message):
    """Of the tables that are added to a finished run, and replaced with them."""

    words = ""


class RunningTotalsHeld(DeliveryNote):
    promised: float
    held: float
    totals: int
    words = "On past dates, {held:.0%} of {totals:,} totals over the horizon fell inside their {promised:.0%} range."


class Reconciled(DeliveryNote):
    share: float

    def __str__(self) -> str:
        if not self.share:
            return "The totals are sums of the series' forecasts: forecasting them directly did not help on past dates."
        return (
            f"The series' forecasts were moved {self.share:.0%} of the way to agreeing with forecasts of their "
            "totals, since that lowered the backtest's errors."
        )


class NotReconciled(DeliveryNote):
    """Only runs of format 2 hold it."""

    words = "The totals are sums of the series' forecasts, since only those know the coming covariates."


class PathsWritten(DeliveryNote):
    count: int
    words = "paths.parquet holds {count:,} simulated futures."


class SeriesLate(Message):
    series: Names
    words = (
        "{series.count:,} series ({series}) lack their latest values. They are taken to be late, and are forecast "
        "across the gap with wider intervals."
    )


class TotalsLackSeries(Message):
    series: Names
    words = "The totals lack {series.count:,} series ({series}) that get no forecast. The column lacks names them."


class HolidayYearsUnknown(Message):
    region: str
    years: str
    words = (
        "The holidays package has no dates for {region} in {years}, so every day there counts as an ordinary one. "
        "Upgrade the package, or give those holidays as a column of data.future."
    )


class HolidayDatesRunOut(Message):
    region: str
    holidays: Names
    years: str
    words = (
        "The holidays package has no dates for {holidays} in {region} in {years}. "
        "If they are kept then, upgrade the package, or give them as a column of data.future."
    )


class WorkedDaysUnknown(Message):
    region: str
    last_year: int
    words = (
        "The holidays package knows which weekend days {region} works in exchange for days off only up to {last_year}. "
        "If later ones have been announced, upgrade the package."
    )


class HolidaysNeedSubdivision(Message):
    country: str
    holidays: Names
    example: str
    words = (
        "The holidays of {country} alone lack {holidays}, which most of its subdivisions keep. "
        "Name a subdivision for data.holidays, such as {example}."
    )


class CovariatesNotMeasured(DeliveryNote):
    words = "How much the covariates helped was not measured, since that would have taken too long."


class LaunchesForecast(Message):
    series: Names
    words = (
        "{series.count:,} series ({series}) are launches, with no history. Each is forecast from the series that "
        "are like it, with a wide interval, and is flagged in the column launch."
    )


class NoStudyData(Message):
    folder: str
    words = (
        "There are no totals or running totals, and no paths: they need the backtest's data, which is not in {folder}. "
        "Keep the run in its study's folder."
    )


class CovariatesIgnored(Message):
    model: str
    columns: Names
    words = "{model} ignores {columns}: its forecast is the same whatever values are planned."


class ChangesIgnored(Message):
    model: str
    columns: Names
    words = "{model} ignores these changes to {columns}: its forecast is the same with them."


class CovariatesPartlyIgnored(Message):
    members: Names
    share: float
    words = (
        "Members with {share:.0%} of the ensemble's weight ({members}) ignore the changed values, so the change is "
        "smaller than the others alone would make it."
    )


class OutsideTrainingRange(Message):
    column: str
    cells: int
    series: str
    time: str
    value: float
    low: float
    high: float
    words = (
        "{cells:,} coming values of {column} lie outside the range seen in training, so their effect is a guess. "
        "The furthest is {value:g} for {series} at {time}, where the range was {low:g} to {high:g}."
    )


class WhatIfColumnsIgnored(Message):
    source: str
    columns: Names
    words = "The model ignores {columns} in {source}: it reads only the columns that data.future named."


class WhatIfChangesNothing(Message):
    words = "The what-if's values are those of the base plan on every step that is forecast."


class SeriesNotScored(Message):
    series: Names
    words = "{series.count:,} series ({series}) have no value on the forecast's steps, and are not scored."


class SeriesNotForecast(Message):
    series: Names
    words = "{series.count:,} series ({series}) are in the newer data but not in the forecast."


class OutLooksLikeFile(Message):
    out: str
    words = "out={out} names a folder, not a file. The tables are written into it."


class BacktestLeftOut(Message):
    rows: int
    most: int
    words = "The workbook lacks the backtest, whose {rows:,} rows are over {most:,}. Export it as .csv or .parquet."
