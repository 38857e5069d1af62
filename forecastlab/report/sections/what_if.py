"""What a what-if changed, the lift where it changed it, and the effect on the totals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from forecastlab.data.hierarchy import summable_levels
from forecastlab.data.outlook.conform import with_launch_series
from forecastlab.data.outlook.forecast_table import by_step
from forecastlab.data.outlook.plan_changes import PlanChange
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.report.formats.sheets import Section, ShownTable
from forecastlab.report.sections.planning import NO_PROOF
from forecastlab.report.wording.plain import period, step_name, steps, total_names
from forecastlab.report.wording.words import BLANK, amount, listed, natural_order, percent

_MOST_SERIES = 12


@dataclass(frozen=True, eq=False)
class WhatIf:
    panel: Panel  # with its launches as series
    changes: list[PlanChange]
    # Each [step, series]: the base plan's forecast, and what the other values add to it.
    base: np.ndarray
    change: np.ndarray

    @staticmethod
    def of(table: pd.DataFrame, changes: list[PlanChange], panel: Panel, task: Task) -> "WhatIf":
        """`table` has the rows of what_if.csv."""
        whole = with_launch_series(panel)
        return WhatIf(whole, changes, **by_step(table, ["base", "change"], whole, task.horizon))

    @cached_property
    def changed(self) -> np.ndarray:
        """[step, series]: the cells that are forecast, and have another planned value."""
        return np.asarray(np.any([change.cells for change in self.changes], axis=0) & ~np.isnan(self.base))

    @cached_property
    def most_changed(self) -> list[int]:
        """The series that were changed, the largest effect first."""
        order = np.argsort(-np.nansum(abs(self.change), axis=0), kind="stable")
        return list(order[self.changed[:, order].any(axis=0)].tolist())

    @property
    def title(self) -> str:
        base, change = self.base[self.changed].sum(), self.change[self.changed].sum()
        if not self.changed.any():
            return "What if: no planned value was changed"
        effect = percent(change / base, "+") if base > 0 else amount(change, "+")
        return f"What if: {effect} where {listed(each.column for each in self.changes)} changed"

    @property
    def sentences(self) -> list[str]:
        if not self.changed.any():
            return ["The what-if has the base plan's values, so the forecast stays as it is."]
        where = _from_to(self.base[self.changed].sum(), self.change[self.changed].sum())
        overall = _from_to(np.nansum(self.base), np.nansum(self.change))
        return [
            *map(self._described, self.changes),
            f"There, the forecast goes {where}.",
            f"Over all series and all {steps(self.panel.clock, len(self.base))}, it goes {overall}.",
        ]

    def dates(self, cells: np.ndarray) -> str:
        """From the first of the cells [step, series] to the last."""
        at, series = np.nonzero(cells)
        if np.ptp(np.broadcast_to(self.panel.clock.offsets, self.panel.series)[series]):  # their dates differ
            ahead = " to ".join(dict.fromkeys([str(at.min() + 1), str(at.max() + 1)]))
            return f"{ahead} {step_name(self.panel.clock)}{'s' if at.max() else ''} ahead"
        return period(self.panel.clock, self.panel.rows + at.min(), self.panel.rows + at.max(), series[0])

    def _described(self, change: PlanChange) -> str:
        series = np.flatnonzero(change.cells.any(axis=0))
        whose = self.panel.ids[series[0]] if len(series) == 1 else f"{len(series):,} series"
        for column, labels in (self.panel.id_columns | (self.panel.hierarchy or {})).items():
            if len(series) > 1 and len({labels[at] for at in series}) == 1 < len(set(labels)):
                whose += f" of {column} {labels[series[0]]}"
                break
        values = f"from {_values(change.before)} to {_values(change.after)}"
        return f"The what-if changes {change.column} {values} for {whose}, {self.dates(change.cells)}."


def what_if_sections(what_if: WhatIf, on_page: bool = False) -> list[Section]:
    """A page has the sentences in its heading."""
    panel, base, change = what_if.panel, np.nan_to_num(what_if.base), np.nan_to_num(what_if.change)
    rows = [
        {"Series": panel.ids[series], "Dates": what_if.dates(what_if.changed & (np.arange(panel.series) == series))}
        | _beside_base(*(each[what_if.changed[:, series], series].sum() for each in (base, change)))
        for series in what_if.most_changed[:_MOST_SERIES]
    ]
    note = f"These are {len(rows)} of {len(what_if.most_changed):,}. " if len(rows) < len(what_if.most_changed) else ""
    tables = [
        ShownTable("The series that were changed, on the dates of the change", rows, f"{note}what_if.csv has all.")
    ]
    totals, has_spread = [], change[~what_if.changed].any()
    spread = ["Other dates or series move a little too, because some models read the whole plan."] if has_spread else []
    for level in summable_levels(panel):
        sums = zip(level.sum(base.sum(axis=0)), level.sum(change.sum(axis=0)), strict=True)
        own = [{"Total": name} | _beside_base(*pair) for name, pair in zip(total_names(level), sums, strict=True)]
        totals += sorted(own, key=lambda row: natural_order(row["Total"]))
    tables.append(ShownTable(f"The totals, over all {steps(panel.clock, len(base))}", totals))
    return [
        Section(
            "what-if", "The effect of the change", [*([] if on_page else what_if.sentences), *spread, NO_PROOF], tables
        )
    ]


def _beside_base(base: float, change: float) -> dict[str, str]:
    share = percent(change / base, "+") if base > 0 else BLANK
    return {
        "Base plan": amount(base),
        "What if": amount(base + change),
        "Change": amount(change, "+"),
        "In percent": share,
    }


def _from_to(base: float, change: float) -> str:
    return f"from {amount(base)} to {amount(base + change)}" + (f" ({percent(change / base, '+')})" if base > 0 else "")


def _values(values: np.ndarray) -> str:
    if values.dtype == object:
        return listed(sorted(set(values)), 3).replace(" and ", " or ")
    return f"{values[0]:.6g}" if not np.ptp(values) else f"an average of {values.mean():.4g}"
