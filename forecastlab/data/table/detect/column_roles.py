"""The columns of a table, by what they are for."""

import re
from dataclasses import dataclass, field

from forecastlab.data.table.detect.kinds import folded
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.messages.data import ColumnRoles

_ROW_NUMBER = re.compile(r"|unnamed:\d+|index|idx|row|rownames?|no\.?|nr\.?|#|id|instant")


@dataclass
class Roles:
    layout: str
    time: list[int] = field(default_factory=list)  # in the layout `rows`, the columns that are steps
    id: list[int] = field(default_factory=list)
    target: list[int] = field(default_factory=list)
    past: list[int] = field(default_factory=list)
    future: list[int] = field(default_factory=list)
    static: list[int] = field(default_factory=list)
    # These may be id or static columns as well.
    hierarchy: list[int] = field(default_factory=list)
    holidays: list[int] = field(default_factory=list)  # empty where data.holidays names a region

    @property
    def labels(self) -> list[int]:
        return [*self.hierarchy, *self.holidays]

    def free(self, sheet: Sheet) -> list[int]:
        """The columns without a role, except those with neither a name nor a value."""
        taken = {*self.time, *self.id, *self.target, *self.past, *self.future, *self.static}
        return [c for c, name in enumerate(sheet.names) if c not in taken and (name or sheet.kind(c) != "blank")]

    def describe(self, sheet: Sheet) -> ColumnRoles:
        return ColumnRoles(
            self.layout,
            time=sheet.listing(self.time, 4),
            id=sheet.listing(self.id, 20),
            target=sheet.listing(self.target, 4),
            past=sheet.listing(self.past, 20),
            future=sheet.listing(self.future, 20),
            static=sheet.listing(self.static, 20),
            left_out=sheet.listing([column for column in self.free(sheet) if column not in self.labels], 20),
        )


def is_row_number(sheet: Sheet, column: int) -> bool:
    """Such as the index that pandas and R write in front."""
    if sheet.kind(column) != "number" or not any(sheet.names) or not _ROW_NUMBER.fullmatch(folded(sheet.names[column])):
        return False
    texts = sheet.factors(column)[1]
    return len(texts) == len(sheet) and all(text.isdecimal() for text in texts)
