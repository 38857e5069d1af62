"""Which model forecasts your series best, is the difference real, and what is the forecast?

Only the names that `forecastlab` and `forecastlab.nn` export are public. Results show as tables in a notebook.

Any thread may call these functions, but a process fits one model at a time. To fit several at once, use the `jobs` key.
Warnings go to Python's `warnings`. For more detail, set the level of the logger `forecastlab` to `INFO`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from forecastlab.kernels.launching.environment import shield_tinygrad
from forecastlab.support.code import note_loaded_modules
from forecastlab.support.garbage import searching_less_often

if TYPE_CHECKING:
    from forecastlab.api.forecasts import Prediction, Scorecard
    from forecastlab.api.functions import compare, load, run
    from forecastlab.api.results import Comparison, Result
    from forecastlab.data.forecast import Forecast
    from forecastlab.data.table.source import Table
    from forecastlab.errors import UserError
    from forecastlab.models.base import Solved, State
    from forecastlab.models.neural.network import Network
    from forecastlab.models.training.contract import Recipe
    from forecastlab.models.training.heads import DistributionHead, NegativeBinomial, Normal, StudentT

__all__ = [
    "Comparison",
    "DistributionHead",
    "Forecast",
    "NegativeBinomial",
    "Network",
    "Normal",
    "Prediction",
    "Recipe",
    "Result",
    "Scorecard",
    "Solved",
    "State",
    "StudentT",
    "Table",
    "UserError",
    "compare",
    "load",
    "run",
]

note_loaded_modules()  # so that a later edit of a user's module is told from what was loaded
shield_tinygrad()  # here, because a user's own network may be the first to import it

# Imported on first use, so that --help does not wait for pandas.
_MODULES = {
    "Comparison": "api.results",
    "StudentT": "models.training.heads",
    "Normal": "models.training.heads",
    "NegativeBinomial": "models.training.heads",
    "DistributionHead": "models.training.heads",
    "Forecast": "data.forecast",
    "Network": "models.neural.network",
    "Prediction": "api.forecasts",
    "Recipe": "models.training.contract",
    "Result": "api.results",
    "Scorecard": "api.forecasts",
    "Solved": "models.base",
    "State": "models.base",
    "Table": "data.table.source",
    "UserError": "errors",
    "compare": "api.functions",
    "load": "api.functions",
    "run": "api.functions",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name == "nn":
            return import_module("forecastlab.nn")
        if name not in _MODULES:
            raise AttributeError(f"module 'forecastlab' has no attribute {name!r}")
        with searching_less_often():
            return getattr(import_module(f"forecastlab.{_MODULES[name]}"), name)
