"""Which columns are to be forecast, where the settings do not say."""

from dataclasses import dataclass, replace
from functools import cached_property

from forecastlab.data.table.advice import Choice, Unsettled
from forecastlab.data.table.detect.column_roles import Roles, is_row_number
from forecastlab.data.table.detect.kinds import is_year
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.errors import UserError

_ROWS_LAYOUT = Choice("layout", "rows", "if each row is a series")


@dataclass
class _TargetCandidates:
    """The columns that may be the target."""

    sheet: Sheet
    roles: Roles
    settings: TableSettings

    def called(self, *names: str) -> list[int]:
        return [column for column in self.sheet.called(*names) if column in self.free]

    @property
    def is_long(self) -> bool:
        return bool(self.roles.id) or self.settings.layout == "long"

    @cached_property
    def free(self) -> list[int]:
        free = [column for column in self.roles.free(self.sheet) if column not in self.roles.labels]
        return [column for column in free if not is_row_number(self.sheet, column)]

    @cached_property
    def numbers(self) -> list[int]:
        """Those that hold numbers. A year beside the date is no series, unless there is no other."""
        sheet = self.sheet
        numbers = [column for column in self.free if sheet.kind(column) == "number"]
        if not self.roles.time:
            return numbers
        years = [column for column in sheet.called("year") if all(map(is_year, sheet.factors(column)[1]))]
        return [column for column in numbers if column not in years] or numbers


def find_target(sheet: Sheet, roles: Roles, settings: TableSettings) -> list[int]:
    """The first column that a rule knows by its name. Else all columns of numbers, unless that reading is refused."""
    rules = (
        _value_of_a_long_table,
        _y_beside_ds,
        _sdmx_observation,
    )
    refusals = (
        _refuse_no_numbers,
        _refuse_ids_without_time,
        _refuse_several_values_of_a_long_table,
        _refuse_unexplained_labels,
    )
    candidates = _TargetCandidates(sheet, roles, settings)
    for rule in rules:
        if columns := rule(candidates):
            return columns[:1]
    for refusal in refusals:
        refusal(candidates)
    return candidates.numbers


def _value_of_a_long_table(candidates: _TargetCandidates) -> list[int]:
    return candidates.called("y", "target", "value") if candidates.is_long else []


def _y_beside_ds(candidates: _TargetCandidates) -> list[int]:
    if candidates.settings.layout or not candidates.sheet.called("ds"):
        return []
    return candidates.called("y")


def _sdmx_observation(candidates: _TargetCandidates) -> list[int]:
    return candidates.called("obs_value")


def _refuse_no_numbers(candidates: _TargetCandidates) -> None:
    sheet = candidates.sheet
    if not candidates.numbers:
        raise UserError(
            f"{sheet.source} has no column of numbers to forecast; it has {sheet.listing()}.",
            "Set data.target, or data.header to the line of the names.",
        )


def _refuse_ids_without_time(candidates: _TargetCandidates) -> None:
    roles = candidates.roles
    if len(candidates.numbers) > 1 and roles.id and not roles.time and not candidates.settings.layout:
        raise Unsettled(
            f"{candidates.sheet.source} has ids, several columns of numbers and no time column.",
            choices=[_ROWS_LAYOUT, *_as_targets(candidates, 1)],
        )


def _refuse_several_values_of_a_long_table(candidates: _TargetCandidates) -> None:
    if len(candidates.numbers) > 1 and candidates.is_long:
        raise Unsettled(
            f"Any of the columns {candidates.sheet.listing(candidates.numbers)} may be the one to forecast.",
            "Name the others in data.id, data.past, data.future or data.static to use them.",
            _as_targets(candidates, 3),
        )


def _as_targets(candidates: _TargetCandidates, most: int) -> list[Choice]:
    names = [candidates.sheet.name(column) for column in candidates.numbers]
    choices = [Choice("target", (name,)) for name in names[:most]]
    if len(names) > most:
        choices[-1] = replace(choices[-1], when="or another of them")
    return choices


def _refuse_unexplained_labels(candidates: _TargetCandidates) -> None:
    """Text in front of the numbers, in a table with neither times nor ids."""
    sheet, roles, settings = candidates.sheet, candidates.roles, candidates.settings
    if roles.time or roles.id or settings.layout or settings.time is not None:
        return
    for column in candidates.free:
        if column < candidates.numbers[0] and sheet.kind(column) in ("text", "clock"):
            raise Unsettled(
                f"{sheet.quote(0, column)}, which may name a series or a time.",
                "If it is a time, set data.time with data.time_format.",
                [_ROWS_LAYOUT, Choice("time", (), "if the rows are steps")],
            )
