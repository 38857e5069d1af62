"""The large parts of a run: its arrays, its models and its tables. They are in memory, or read when asked for."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from forecastlab.data.panel import Columns, Panel, with_prefix
from forecastlab.errors import UserError
from forecastlab.messages.base import Message
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.saved_model import SavedModel
from forecastlab.support.settings import Settings


class Outputs(ABC):
    """Each call returns values that the caller may change, but for the panel."""

    @property
    def folder(self) -> Path | None:
        return None

    def check_whole(self) -> None:  # noqa: B027 (nothing in memory can be damaged)
        """Raise UserError where a part is damaged or missing."""

    @abstractmethod
    def config(self) -> Settings: ...

    @abstractmethod
    def has_data(self) -> bool: ...

    @abstractmethod
    def panel(self) -> Panel: ...

    @abstractmethod
    def backtest(self, prefix: str) -> Columns:
        """The forecasts' arrays whose names start with `prefix`, named without it."""

    @abstractmethod
    def losses(self, prefix: str) -> Columns: ...

    @abstractmethod
    def saved_model(self, refit: bool) -> SavedModel: ...

    @abstractmethod
    def table_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def table_notes(self) -> tuple[Message, ...]: ...

    @abstractmethod
    def table(self, name: str) -> pd.DataFrame: ...

    @abstractmethod
    def in_memory(self) -> "MemoryOutputs": ...


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, with the tables that were made from it."""

    model: SavedModel
    tables: Delivered | None = None
    # Until it has tables, this makes its forecast's. Few runs are asked for theirs, which can be large.
    plain_tables: Callable[[], Delivered] | None = None

    def delivered(self) -> Delivered | None:
        return self.tables or (self.plain_tables() if self.plain_tables else None)


@dataclass(frozen=True, eq=False)
class MemoryOutputs(Outputs):
    settings: Settings
    data: Panel | None
    log: str = ""
    forecasts: Columns = field(default_factory=dict)
    loss_sums: Columns = field(default_factory=dict)
    fit: Fit | None = None
    refit: Fit | None = None

    def config(self) -> Settings:
        return copy.deepcopy(self.settings)

    def has_data(self) -> bool:
        return self.data is not None

    def panel(self) -> Panel:
        if self.data is None:
            raise UserError("The run's data is not at hand.", "Load the run from beside its study's data folder.")
        return self.data

    def backtest(self, prefix: str) -> Columns:
        return copy.deepcopy(with_prefix(self.forecasts, prefix))

    def losses(self, prefix: str) -> Columns:
        return copy.deepcopy(with_prefix(self.loss_sums, prefix))

    def saved_model(self, refit: bool) -> SavedModel:
        fit = self.refit if refit else self.fit
        assert fit is not None
        return copy.deepcopy(fit.model)

    def table_names(self) -> tuple[str, ...]:
        return tuple(self._latest.tables.tables) if self._latest.tables else ("forecast",)

    def table_notes(self) -> tuple[Message, ...]:
        return self._latest.tables.notes if self._latest.tables else ()

    def table(self, name: str) -> pd.DataFrame:
        delivered = self._latest.delivered()
        assert delivered is not None
        return delivered.tables[name].copy()

    def in_memory(self) -> "MemoryOutputs":
        return self

    @property
    def _latest(self) -> Fit:
        fit = self.refit or self.fit
        assert fit is not None
        return fit
