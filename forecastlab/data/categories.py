"""Which of a panel's covariates are the 0/1 indicators of a categorical column."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property


def indicator_name(column: str, level: str) -> str:
    """Users' models and saved states know an indicator by this name. Ask `Categories` for its parts."""
    return f"{column}={level}"


@dataclass(frozen=True)
class Categories:
    """A `column` is one of the user's table. A `name` is a key of a panel's `past`, `future` or `static`."""

    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by categorical column

    def is_indicator(self, name: str) -> bool:
        return name in self._column_by_indicator

    def column_of(self, name: str) -> str:
        """A numeric covariate is its own column."""
        return self._column_by_indicator.get(name, name)

    def columns_of(self, names: Iterable[str]) -> list[str]:
        """Each once, in the order of the names."""
        return list(dict.fromkeys(map(self.column_of, names)))

    def names_of(self, column: str) -> list[str]:
        """The indicators of a categorical column, or the one name of a numeric column."""
        if column not in self.levels:
            return [column]
        return [indicator_name(column, level) for level in self.levels[column]]

    @cached_property
    def _column_by_indicator(self) -> dict[str, str]:
        return {name: column for column in self.levels for name in self.names_of(column)}
