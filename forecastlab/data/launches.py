"""Series that have no history yet, and are known only from the rows of their future."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

Labels = dict[str, list[str]]  # by column, a text for each series


@dataclass(frozen=True, eq=False)
class Launches:
    ids: tuple[str, ...]
    first_step: np.ndarray  # [launch]: the first that it is on sale, where 0 follows the data's end
    static: dict[str, np.ndarray] = field(default_factory=dict)  # each [launch], NaN where it was not given
    id_columns: Labels = field(default_factory=dict)
    hierarchy: Labels = field(default_factory=dict)
    future: dict[str, np.ndarray] = field(default_factory=dict)  # each [step, launch], NaN where it was not given

    def to_json(self) -> dict[str, Any]:
        arrays = {"first_step": self.first_step.tolist(), "static": _lists(self.static), "future": _lists(self.future)}
        return vars(self) | arrays

    @staticmethod
    def from_json(values: dict[str, Any]) -> "Launches":
        static, future = (
            {name: np.array(each, float) for name, each in values[role].items()} for role in ("static", "future")
        )
        ids, first_step = tuple(values["ids"]), np.array(values["first_step"], int)
        return Launches(ids, first_step, static, values["id_columns"], values["hierarchy"], future)


def _lists(columns: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: np.where(np.isnan(each), None, each).tolist() for name, each in columns.items()}  # type: ignore[call-overload]
