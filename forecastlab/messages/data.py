"""What is said of the data: how it was read, and what looks wrong in it.

A field `source` is a file's name, or what stands for it, such as "the DataFrame".
"""

from forecastlab.messages.base import Message, Names, Reason

# The named data sets


class MontevideoCredit(Message):
    words = "Source: Intendencia de Montevideo (STM) open data, curated by Guzmán López."


class EttCredit(Message):
    words = "Source: ETTh1, Zhou et al. 2021 (CC BY-ND 4.0)."


class M4Credit(Message):
    words = "Source: the M4 competition, Makridakis, Spiliotis and Assimakopoulos."


class SyntheticEnergy(Message):
    words = "Synthetic: generated energy demand, not measured data."


class SyntheticTransit(Message):
    words = "Synthetic: a generated bus network, not measured data."


class PublishedSplitLeaks(Message):
    words = (
        "This split leaks: overlapping windows are shuffled, so most test targets lie in a training window's "
        "history, and the scaling has seen the test rows. It reproduces published scores; data=energy is "
        "split in time."
    )


# Finding the table in a file


class SheetRead(Message):
    sheet: str
    words = "Read sheet {sheet}."


class ArrayRead(Message):
    source: str
    steps: int
    series: int
    features: int
    words = "The array in {source} was read as [time, series, feature], of the sizes [{steps}, {series}, {features}]."


class MemberRead(Message):
    member: str
    source: str
    words = "Read {member} in {source}."


class OtherMembersIgnored(Message):
    member: str
    others: Names
    words = "Only the largest file, {member}, was read, not {others}; data.sheet chooses."


class StartsOffGrid(Message):
    source: str
    frequency: str
    words = "The series of {source} share no grid of dates at its frequency, {frequency}, so their steps are numbered."


class ColumnsStacked(Message):
    columns: Names
    down: str
    left_out: Names

    def __str__(self) -> str:
        left_out = f" Left out: {self.left_out}." if self.left_out.count else ""
        steps = f"The columns {self.columns} are steps, together with {self.down}"
        return f"{steps}; data.layout=wide keeps them apart.{left_out}"


class FiscalPeriodsDated(Message):
    label: str
    date: str
    words = "Fiscal periods are dated as if the year began in January: {label} is {date}."


class WeeksDated(Message):
    calendar: str

    def __str__(self) -> str:
        if self.calendar == "us":
            return (
                "The weeks fit the US calendar (MMWR), and are dated by their Sundays; data.weeks=iso takes ISO weeks."
            )
        return (
            "The weeks were taken as ISO weeks, dated by their Mondays; data.weeks=us takes those of the US calendar."
        )


class FlagsDropped(Message):
    count: int
    example: str
    words = "{count:,} values have a flag, such as {example!r}, which is ignored."


class LimitsHalved(Message):
    count: int
    limit: float
    words = "{count:,} values such as <{limit:g} are read as half of their limit."


class PointMayGroupThousands(Message):
    cell: str
    words = (
        "{cell}, and the point was taken as decimal. If it groups thousands, set data.decimal=comma; "
        "data.decimal=point says that it does not."
    )


class OtherSheetsIgnored(Message):
    sheet: str
    others: Names
    words = "Only sheet {sheet} was read, not {others}; data.sheet chooses."


class LeadingLinesSkipped(Message):
    source: str
    lines: Names
    words = "Skipped above the values of {source}: line {lines}."


class FooterSkipped(Message):
    source: str
    unit: str  # "line" or "row"
    line: int
    first_cell: str
    words = "Skipped as totals or remarks: from {unit} {line} of {source} ({first_cell!r})."


class TotalRowsSkipped(Message):
    source: str
    unit: str  # "line" or "row"
    lines: Names
    words = "Skipped as totals in {source}: {unit} {lines}."


class OtherTablesIgnored(Message):
    source: str
    others: Names  # each as "number (line: names)"
    words = "{source} has more tables, which were not read: {others}; data.table chooses."


class TablesJoined(Message):
    source: str
    count: int
    time: str
    words = "{count} tables of {source} have the same {time}, and were read side by side; data.table chooses one."


class ColumnsWithoutNames(Message):
    source: str
    line: int
    columns: Names
    words = (
        "Line {line} of {source} has fewer names than the rows have values. The names were given to the first "
        "columns, and the rest called {columns}."
    )


class LabelsFilledDown(Message):
    column: str
    words = "Each year or name in {column} also holds for the rows below it that have none."


class CountedFromStart(Message):
    column: str
    start: str
    words = "{column} counts from {start}, as the start date above the table says."


class SuffixesScaled(Message):
    count: int
    example: str
    words = "{count:,} values such as {example!r} are read as thousands, millions or billions, by their suffix."


class SumsLeftOut(Message):
    series: Names
    words = "Left out as the sum of other series: {series}. data.hierarchy forecasts totals."


class AmbiguousHeader(Message):
    source: str
    line: int
    names: Names
    words = (
        "Line {line} of {source} ({names}) was taken for names. If it holds values, set "
        "data.header=0; data.header={line} confirms it."
    )


class ColumnRoles(Message):
    layout: str
    time: Names
    id: Names
    target: Names
    past: Names
    future: Names
    static: Names
    left_out: Names

    def __str__(self) -> str:
        roles = {
            "steps" if self.layout == "rows" else "time": self.time,
            "id": self.id,
            "target": self.target,
            "past": self.past,
            "known future": self.future,
            "static": self.static,
        }
        parts = [f"{role}: {columns}" for role, columns in roles.items() if columns.count]
        if not self.time.count:
            parts.append("no time column")
        if self.left_out.count:
            parts.append(f"left out: {self.left_out}")
        return f"Columns ({self.layout} layout): {'; '.join(parts)}."


class TotalledBy(Message):
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return "Totals: of all series" + "".join(f", by {column}" for column in self.columns) + "."


class HolidaysKept(Message):
    regions: Names
    words = "Holidays: those of {regions}."


class ColumnsMayBeSteps(Message):
    columns: Names
    words = (
        "Each of the columns {columns} was read as a series. If they are steps of one "
        "series, put them below each other, with a row for each step."
    )


class IdsMayBeSteps(Message):
    ids: Names
    words = "Each of {ids} was read as a series. If they are steps of one series, give each row its whole date."


class LongerPeriodsDropped(Message):
    count: int
    example: str
    words = "{count:,} rows for longer periods than the others, such as {example}, are left out."


class ColumnMayBeId(Message):
    column: str
    words = "If {column} tells series apart, name it in data.id: it was left out."


# Placing its rows in time


class LastOffsetUsed(Message):
    timezone: str
    words = "Times are in the last row's {timezone}; data.timezone keeps local time."


class EarlyRowsApart(Message):
    series: Names
    start: str
    words = (
        "Long series: {series}. Their rows before {start} are held apart, and each model is fitted again on them with "
        "all their rows. data.long_series=together keeps one table."
    )


class RowsBinned(Message):
    freq: str
    words = "Each row counts for its period of data.freq={freq}."


class DuplicatesCombined(Message):
    how: str
    rows: int
    remaining: int
    words = "Combined by {how}: {rows:,} rows into {remaining:,}."


class PartialPeriodsDropped(Message):
    periods: Names
    words = "Dropped as partial: the periods of {periods}."


class IncompleteTotals(Message):
    count: int
    words = (
        "{count:,} totals lack some rows of their period, and may be too low. If those are zeros, set data.gaps=zero."
    )


class MissingValuesMasked(Message):
    count: int
    words = "Masked as data.missing says: {count:,} values."


class GapsFilledWithZeros(Message):
    count: int
    words = "Filled with zeros: {count:,} gaps."


# A target that was read as told, and probably not as meant


class PossibleMissingMarker(Message):
    value: float
    count: int
    words = (
        "{count:,} values are {value:g}, far from all others. If that marks a missing "
        "reading, set data.missing={value:g}."
    )


class GapsMayBeZeros(Message):
    gaps: int
    words = (
        "The target looks like a count, with {gaps:,} gaps and no zero. If a missing row means that there was "
        "none, set data.gaps=zero: otherwise every forecast is too high."
    )


class AbsentTotalsMayBeZeros(Message):
    gaps: int
    share: float
    words = (
        "Rows were summed, and {gaps:,} steps ({share:.0%}) have none. If nothing happened on those, set "
        "data.gaps=zero: otherwise they count as unknown, and every forecast is too high."
    )


class MostlyGaps(Message):
    share: float
    words = "{share:.0%} of the steps have no value. If the data is coarser than that, set data.freq."


class LongGap(Message):
    before: str
    after: str
    words = "No series has a value between {before} and {after}. Check that neither is mistyped."


class ManySeriesEndEarly(Message):
    words = "Many series end long before the last. To test and forecast each from its own end, set data.align=end."


class WildValues(Message):
    cells: Names  # worst first, each as "series at date (value)"

    def __str__(self) -> str:
        counted = "1 value lies" if self.cells.count == 1 else f"{self.cells.count:,} values lie"
        return (
            f"{counted} far from all others nearby, and may be mistyped: {self.cells}. Such values do not steer "
            "the forecast, though scores still use them. task.guard=false turns this off."
        )


class WildCovariate(Message):
    column: str
    cells: Names  # each as "date (value)"
    words = (
        "The column {column} lies far outside its range, and may be mistyped, at {cells}. The models read the value "
        "before in its place. task.guard=false turns this off."
    )


class ClosedSeason(Message):
    series: Names
    words = (
        "{series.count:,} series ({series}) close for a season each year, and are forecast as zero on those dates. "
        "data.bounds=none turns this off."
    )


class LevelShifted(Message):
    series: Names  # each as "id at date (factor)"
    words = (
        "{series.count:,} series changed level abruptly near the end: {series}. The forecast keeps the new level. "
        "If the change will pass, mark its dates in a known-future column."
    )


class LastPeriodLeftOut(Message):
    period: str
    cause: str
    words = (
        "The last period, {period}, is taken to be in progress, since {cause}. Its values are left out, and it is the "
        "first step of the forecast. If it is whole, set data.last_period=whole."
    )


class OutsideBounds(Message):
    series: Names
    words = "{series.count:,} series ({series}) have values outside data.bounds. Their forecasts are held within it."


# What a forecast leaves out


class StoppedSeriesLeftOut(Message):
    series: Names
    words = (
        "The rows of {series.count:,} series ({series}) stop before the data's end, so they get no forecast. If a "
        "missing row means zero, set data.gaps=zero; data.align=end forecasts each series from its own end."
    )


class ClosedStepsLeftOut(Message):
    series: Names
    count: int
    first: str
    words = (
        "Some weekdays or times of day never have a value in {series.count:,} series ({series}). They are taken as "
        "closed and left out of the forecast: {count:,} in all, the first at {first}."
    )


# Known-future inputs


class UnknownFutureIds(Message):
    source: str
    ids: Names
    words = "{source} has ids that the data lacks: {ids}."


class UnknownFutureLevel(Message):
    source: str
    column: str
    level: str
    words = "{column}={level} occurs only in {source}, and counts as no known level."


class NoFutureInputs(Message):
    columns: Names
    horizon: int
    words = (
        "There is no forecast.csv: the known-future columns ({columns}) have no values after the data's end. "
        "Give their next {horizon} steps in data.future_path."
    )


class TargetLeak(Message):
    columns: tuple[str, ...]
    explained: float  # R² of the target's changes

    def __str__(self) -> str:
        return (
            f"The known-future input {' + '.join(self.columns)} gives the target away: it explains "
            f"{self.explained:.1%} of its changes. Unless it is really known in advance, the scores are too good: "
            "move it from data.future to data.past."
        )


# Graphs


def _weights(weighted: bool, meaning: str | None) -> str:
    if not weighted:
        return "none"
    return meaning or "of unstated meaning"


class EdgeListRead(Message):
    source: str
    from_column: str
    to_column: str
    weight_column: str | None
    meaning: str | None  # "distance" or "affinity"

    def __str__(self) -> str:
        form = f"a list from {self.from_column} to {self.to_column}"
        if self.weight_column is not None:
            form += f", weighted by {self.weight_column}"
        return f"Edges: {self.source} is {form}; weights: {_weights(self.weight_column is not None, self.meaning)}."


class EdgeMatrixRead(Message):
    source: str
    order: Names | None  # the series that its rows are taken to be, where it has no labels
    weighted: bool
    meaning: str | None  # "distance" or "affinity"

    def __str__(self) -> str:
        if self.order is None:
            form = "a labelled matrix, joined by id"
        else:
            form = f"an unlabelled matrix, which follows the order of the data's columns or series ({self.order})"
        return f"Edges: {self.source} is {form}; weights: {_weights(self.weighted, self.meaning)}."


class EdgesDropped(Message):
    self_loops: int
    unknown_ids: int
    zero_affinity: int
    repeated: int

    def __str__(self) -> str:
        counts = {
            "self-loops": self.self_loops,
            "edges to unknown ids": self.unknown_ids,
            "edges of affinity 0": self.zero_affinity,
            "repeated edges": self.repeated,
        }
        listed = ", ".join(f"{what} ({count:,})" for what, count in counts.items() if count)
        return f"Dropped from the graph: {listed}."


class IsolatedSeries(Message):
    series: Names
    words = "Kept with no edge: {series.count:,} series ({series})."


class SeriesWithoutCoordinates(Message):
    source: str
    series: Names
    words = "No coordinates in {source}: {series}."


class NoCoordinates(Reason):
    words = "The series have no coordinates."
    advice = "Set data.nodes, or use model=diffusion_unit."


class EdgeWithoutLength(Reason):
    words = "An edge joins two series whose coordinates are equal or missing."
    advice = "Mend data.nodes, or use model=diffusion_unit."


class EdgeWeightsAmbiguous(Reason):
    words = "The edge weights may be distances or affinities, and this model must know which."
    advice = "Set data.edge_weight=distance (larger is farther) or data.edge_weight=affinity (larger is closer)."


# Splits


class TooShortToBacktest(Message):
    rows: int
    horizon: int
    needed_rows: int
    words = (
        "Not backtested: {rows} rows cannot hold training, validation and test periods at horizon {horizon}. "
        "That needs {needed_rows} rows, or a lower task.horizon."
    )


class SplitsMovedBack(Message):
    train_end: int
    validation_end: int
    words = (
        "The history is short, so the splits were moved back to end at rows {train_end} and {validation_end}. "
        "The scores rest on very few forecasts and say little."
    )


# Newer data for a saved model, and forecasts made elsewhere


class SeasonPhaseAssumed(Message):
    words = (
        "The newer rows have no dates, and do not include the last rows of the run's data. They are taken to "
        "begin at the same point of every season as that data did; a time column would settle it."
    )


class UnseenLevels(Message):
    levels: Names  # each as column=level
    words = "The model never saw {levels}. Those rows count as none of the levels that it knows."


class ActualsDiffer(Message):
    """The other fields describe the first of the `count` rows."""

    count: int
    in_table: float
    in_data: float
    source: str
    unit: str  # "line" or "row"
    line: int
    words = (
        "Column y differs from the data in {count:,} rows, such as {in_table:g} against "
        "{in_data:g} in {unit} {line} of {source}. Check its dates and units."
    )
