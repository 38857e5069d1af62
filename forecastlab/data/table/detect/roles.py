"""What each column is for: as the settings say, or else as far as the table makes it clear."""

from collections import Counter

from forecastlab.data.table.detect.column_roles import Roles
from forecastlab.data.table.detect.id_columns import find_id
from forecastlab.data.table.detect.kinds import TIME_PARTS
from forecastlab.data.table.detect.rows_layout import assign_steps_and_ids, has_rows_layout
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.detect.target_columns import find_target
from forecastlab.data.table.detect.time_columns import are_parts_of_a_time, find_time
from forecastlab.errors import UserError
from forecastlab.messages.base import Names
from forecastlab.messages.data import ColumnsMayBeSteps, IdsMayBeSteps

COVARIATES = ("past", "future", "static")


def find_roles(sheet: Sheet, settings: TableSettings) -> Roles:
    roles = _stated_roles(sheet, settings)
    if has_rows_layout(sheet, settings):
        roles.layout = "rows"
        assign_steps_and_ids(sheet, roles, settings)
    else:
        _assign_time_id_and_target(sheet, roles, settings)
        roles.layout = "long" if roles.id or settings.layout == "long" else "wide"
        _refuse_targets_of_one_name(sheet, roles)
        _warn_of_targets_like_steps(sheet, roles)
    _warn_of_ids_like_steps(sheet, roles, settings)
    return roles


def _stated_roles(sheet: Sheet, settings: TableSettings) -> Roles:
    stated = {
        role: sheet.find(getattr(settings, role), f"data.{role}") for role in ("time", "id", "target", *COVARIATES)
    }
    _refuse_two_roles(sheet, stated)
    roles = Roles(settings.layout or "", **stated, hierarchy=sheet.find(settings.hierarchy, "data.hierarchy"))
    if settings.holidays:  # in a wide table of countries, a column DE holds a series
        roles.holidays = [column for column in sheet.called(settings.holidays) if sheet.kind(column) != "number"][:1]
    return roles


def _refuse_two_roles(sheet: Sheet, stated: dict[str, list[int]]) -> None:
    """Only a time or id column may be a covariate as well."""
    for column, count in Counter(column for columns in stated.values() for column in columns).items():
        both = [role for role, columns in stated.items() if column in columns]
        if count > 1 and not (both[0] in ("time", "id") and both[1] in COVARIATES and count == 2):
            raise UserError(f"{sheet.name(column)} is in both data.{both[0]} and data.{both[1]}.", "Give it one role.")


def _assign_time_id_and_target(sheet: Sheet, roles: Roles, settings: TableSettings) -> None:
    """In this order, since each is looked for among the columns that the earlier ones leave."""
    if settings.time is None:
        taken = (*roles.target, *roles.id, *roles.static, *roles.labels)
        roles.time = find_time(sheet, [column for column in range(len(sheet.names)) if column not in taken])
    if settings.id is None and settings.layout != "wide":
        roles.id = find_id(sheet, roles, settings)
    roles.target = roles.target or find_target(sheet, roles, settings)


def _refuse_targets_of_one_name(sheet: Sheet, roles: Roles) -> None:
    for name, count in Counter(sheet.name(column) for column in roles.target).items():
        if count > 1:
            raise UserError(f"{sheet.source} has {count} columns called {name}.", "Give each series its own name.")


def _warn_of_targets_like_steps(sheet: Sheet, roles: Roles) -> None:
    names = [sheet.names[column] for column in roles.target]
    numbered_months = names == [str(month + 1) for month in range(12)] and sheet.called(*TIME_PARTS["year"])
    if numbered_months or are_parts_of_a_time(names):
        sheet.warnings.append(ColumnsMayBeSteps(sheet.listing(roles.target, 3)))


def _warn_of_ids_like_steps(sheet: Sheet, roles: Roles, settings: TableSettings) -> None:
    for column in roles.id if settings.id is None else ():
        if len(ids := sheet.factors(column)[1]) <= 48 and are_parts_of_a_time(ids):
            sheet.warnings.append(IdsMayBeSteps(Names.of(ids, 3)))
