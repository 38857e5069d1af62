"""A forecast in Python: its tables, its picture, and its score once its steps have happened."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import pandas as pd

from forecastlab.api.frames import FrameTypes, key_groups, table_source
from forecastlab.core.delivery import Delivery
from forecastlab.core.predict import NewerForecast
from forecastlab.data.outlook.conform import with_launch_series
from forecastlab.data.outlook.forecast_table import with_dates
from forecastlab.data.panel import Panel
from forecastlab.data.time.clock import Clock
from forecastlab.errors import UserError
from forecastlab.messages.base import some
from forecastlab.report.drawing.forecast import forecast_figure
from forecastlab.report.formats import sheets
from forecastlab.report.formats.sheets import Section, ShownTable
from forecastlab.report.sections.planning import forecast_rows, plan_sections
from forecastlab.report.sections.scoring import score_section, score_sentences
from forecastlab.report.sections.what_if import WhatIf, what_if_sections
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.decisions import ScoredForecast
from forecastlab.runs.delivered import Delivered, mean_over_seeds
from forecastlab.runs.promise import Promise
from forecastlab.workflows.score import score_on_newer_data

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_PLOTTED = 24
_HOW_TO_GET = {
    "cumulative": 'Add "task.cumulative": True to the settings.',
    "totals": 'Add "data.hierarchy" to the settings.',
    "cumulative_totals": 'Add "data.hierarchy" and "task.cumulative": True to the settings.',
    "levels": 'Add "data.hierarchy" to the settings.',
    "covariates": "The winner of a comparison has it, where the data has covariates.",
    "what_if": "Give what_if.",
}


class Scorecard:
    """A forecast beside what then happened. Printing it shows the advice in sentences.

    `series` has the scores of each series, the worst first, and `overall` those of all together. `rows` has every
    scored forecast. `fit_again` is true where that is the advice.
    """

    def __init__(self, scored: ScoredForecast, types: FrameTypes) -> None:
        self._scored = scored
        self.series: pd.DataFrame = types.restored(scored.series)
        self.rows: pd.DataFrame = types.restored(scored.rows)
        self.overall: pd.Series = scored.overall
        self.fit_again: bool = scored.advice in ("fit again", "no promise")

    def __repr__(self) -> str:
        return "\n".join(score_sentences(self._scored))

    def _repr_html_(self) -> str:
        return sheets.cell("Forecast check", self._scored.warnings, [score_section(self._scored, ".series")])


class ForecastTables(ABC):
    """What a Result and a Prediction share."""

    _types: FrameTypes

    @property
    @abstractmethod
    def _delivered(self) -> Delivered: ...

    @property
    @abstractmethod
    def _deliveries(self) -> list[Delivery]: ...

    @property
    @abstractmethod
    def _panel(self) -> Panel: ...

    @property
    @abstractmethod
    def _promise(self) -> Promise: ...

    @property
    def _clock(self) -> Clock:
        return self._panel.clock

    @cached_property
    def forecast(self) -> pd.DataFrame:
        """The forecast, with the columns of `forecast.csv`. Dates and ids keep their types, so it merges with your
        frame.
        """
        return self._table("forecast")

    @cached_property
    def cumulative(self) -> pd.DataFrame:
        """As `forecast`, but each row is the total from the first step through its ds. It needs task.cumulative."""
        return self._table("cumulative")

    @cached_property
    def totals(self) -> pd.DataFrame:
        """level, the grouping columns, ds, mean and the quantiles. It needs data.hierarchy."""
        return self._table("totals")

    @cached_property
    def cumulative_totals(self) -> pd.DataFrame:
        """As `totals`, but from the first step through its ds. It needs data.hierarchy and task.cumulative."""
        return self._table("cumulative_totals")

    def paths(self, count: int = 1000, seed: int = 0) -> pd.DataFrame:
        """Simulated futures, each of all series and steps together: path, unique_id, ds and y."""
        for name, value, least in (("count", count, 1), ("seed", seed, 0)):
            if not isinstance(value, Integral) or value < least:
                raise UserError(f"{name}={value!r} is not allowed.", f"Give a whole number from {least}.")
        return self._types.restored(mean_over_seeds([each.paths(int(count), int(seed)) for each in self._deliveries]))

    @cached_property
    def levels(self) -> pd.DataFrame:
        """The test scores of each level of the totals."""
        return self._table("levels")

    def plot(self, series: object | Sequence[object] | None = None) -> "Figure":
        """The recent history and the forecast of one id or of several; by default, of the four largest series."""
        panel, promise, shown = self._panel, self._promise, None
        if series is not None:
            wanted = list(map(str, series if pd.api.types.is_list_like(series) else [series]))  # type: ignore[call-overload]
            known = pd.Index(self._delivered.forecast["unique_id"].unique())
            if lacking := [name for name in wanted if name not in known]:
                raise UserError(f"The forecast has no series {lacking[0]}.", f"Give one of {some(known)}.")
            if not 0 < len(wanted) <= _MOST_PLOTTED:
                raise UserError(f"{len(wanted):,} series cannot be plotted.", f"Give 1 to {_MOST_PLOTTED} ids.")
            panel = panel if pd.Index(wanted).isin(panel.ids).all() else with_launch_series(panel)
            shown = [panel.ids.index(name) for name in wanted]
        return forecast_figure(panel, promise.task, self._delivered.forecast, f"Forecast by {promise.model}", shown)

    def score(self, frame: pd.DataFrame, *, settings: Mapping[str, Any] | None = None) -> Scorecard:
        """Score the forecast against `frame`, which holds what then happened. `settings` takes `data` keys."""
        given = key_groups(settings, ("data",), "score")["data"]
        table_source({"_target_": "table"}, frame=frame)
        scored, newer = score_on_newer_data(self._promise, self._delivered.forecast, given, frame)
        for warning in scored.warnings:
            warnings.warn(str(warning), stacklevel=2)
        return Scorecard(scored, FrameTypes.of(frame, newer))

    def _table(self, name: str) -> pd.DataFrame:
        table = getattr(self._delivered, name)
        if table is None:
            raise UserError(f"This forecast has no table `{name}`.", _HOW_TO_GET[name])
        if name in ("totals", "cumulative_totals"):  # a coarse total has no value in the finer columns
            table = table.replace(dict.fromkeys(table.columns[1 : table.columns.get_loc("ds")], ""), None)
            table = table.astype(self._delivered.tables[name].dtypes)
        table = table.astype(dict.fromkeys(table.select_dtypes("float32"), "float64"))
        return self._types.restored(with_dates(table, self._clock) if "ds" in table else table)

    def _first_rows(self) -> Section:
        forecast = self._delivered.forecast
        shown = ShownTable("", forecast_rows(forecast, self._promise.task), f".forecast has {len(forecast):,} rows.")
        return Section("forecast", "Forecast", [], [shown])


class Prediction(ForecastTables):
    """A forecast from the end of newer data. `notes` and `warnings` are lists of sentences.

    As a `Result` does, it has `forecast`, `cumulative`, `totals`, `cumulative_totals`, `levels`, `paths`, `plot`
    and `score`.
    """

    def __init__(self, made: NewerForecast, types: FrameTypes, baseline: Candidate | None) -> None:
        self._made, self._types, self._baseline = made, types, baseline
        self.notes: list[str] = list(map(str, made.delivered.notes))
        self.warnings: list[str] = list(map(str, made.warnings))

    @cached_property
    def what_if(self) -> pd.DataFrame:
        """unique_id, ds, the `base` forecast, the `mean` with the other values, and the `change`."""
        return self._table("what_if")

    @property
    def _delivered(self) -> Delivered:
        return self._made.delivered

    @property
    def _deliveries(self) -> list[Delivery]:
        return self._made.deliveries

    @property
    def _panel(self) -> Panel:
        return self._made.panel

    @cached_property
    def _promise(self) -> Promise:
        return self._made.promise(self._baseline)

    def __reduce__(self) -> tuple[Any, ...]:
        made = replace(self._made, candidate=self._made.candidate.in_memory())
        return Prediction, (made, self._types, self._baseline and self._baseline.in_memory())

    def __repr__(self) -> str:
        return f"<Prediction by {self._made.candidate.name}, from data to {self._panel.last_label}>"

    def _repr_html_(self) -> str:
        delivered, made = self._delivered, self._made
        sections = [self._first_rows(), *plan_sections(delivered, made.task, delivered.notes)]
        if delivered.what_if is not None:
            sections = [*what_if_sections(WhatIf.of(delivered.what_if, made.changes, made.panel, made.task)), *sections]
        return sheets.cell(repr(self).strip("<>"), self.warnings, sections)
