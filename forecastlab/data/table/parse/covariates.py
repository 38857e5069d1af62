"""Covariate columns as numbers, or as one 0/1 column for each level of a category."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecastlab.data.categories import Categories, indicator_name
from forecastlab.data.limits import MAX_LEVELS
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet
from forecastlab.data.table.parse.numbers import read_numbers
from forecastlab.errors import UserError
from forecastlab.messages.data import UnknownFutureLevel


@dataclass(frozen=True)
class Covariate:
    name: str
    levels: tuple[str, ...] | None = None
    blank_is_none: bool = False  # a blank cell means no level, not a gap, as in a column of holidays' names

    @staticmethod
    def of(sheet: Sheet, column: int, settings: TableSettings) -> "Covariate":
        name = sheet.name(column)
        if sheet.kind(column) in ("number", "blank") and column not in sheet.find(
            settings.categorical, "data.categorical"
        ):
            return Covariate(name)
        texts = set(sheet.factors(column)[1])
        levels = sorted(texts - {"", *(settings.missing or ())})
        if len(levels) > MAX_LEVELS:
            raise UserError(
                f"The covariate {name} has {len(levels):,} different values, and the limit is {MAX_LEVELS}.",
                "Leave it out of data.past, data.future and data.static, or group its values.",
            )
        return Covariate(name, tuple(levels), "" in texts)

    @property
    def names(self) -> list[str]:
        return [self.name] if self.levels is None else [indicator_name(self.name, level) for level in self.levels]

    def read(self, sheet: Sheet, column: int, settings: TableSettings) -> np.ndarray:
        """[row, name]"""
        if self.levels is None:
            return read_numbers(sheet, [column], settings)[0]
        codes, texts = sheet.factors(column)
        unknown = set(settings.missing or ())
        if not self.blank_is_none:
            unknown.add("")
        if new := sorted(set(texts) - {*self.levels, *unknown, ""}):
            sheet.warnings.append(UnknownFutureLevel(sheet.source, self.name, new[0]))
        table = np.array([[np.nan if text in unknown else text == level for level in self.levels] for text in texts])
        return table.astype(np.float32).reshape(len(texts), -1)[codes]

    def by_group(
        self, sheet: Sheet, column: int, settings: TableSettings, groups: np.ndarray, ids: list[str]
    ) -> np.ndarray:
        """[group, name], for a static covariate. One row of each group is enough to give its value."""
        values = Covariate(self.name, self.levels).read(sheet, column, settings)
        first = pd.DataFrame(values).groupby(groups).first().to_numpy(np.float64)
        changed = (abs(values - first[groups]) > 0).any(axis=1)
        if changed.any():
            row = int(changed.argmax())
            raise UserError(
                f"{sheet.quote(row, column)}, and something else earlier in series {ids[groups[row]]}.",
                f"A static column never changes within a series: move {self.name} to data.past or data.future.",
            )
        return first


def categories_of(covariates: Sequence[Covariate]) -> Categories:
    """Raises UserError where two columns would give a covariate the same name, so that one would hide the other."""
    column_by_name: dict[str, str] = {}
    for covariate in covariates:
        for name in covariate.names:
            other = column_by_name.setdefault(name, covariate.name)
            if other != covariate.name:
                raise UserError(
                    f"The columns {other} and {covariate.name} both give a covariate named {name}.",
                    "Rename one of them: each level of a categorical column is named column=level.",
                )
    return Categories({covariate.name: covariate.levels for covariate in covariates if covariate.levels})
