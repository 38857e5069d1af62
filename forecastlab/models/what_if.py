"""Other coming values of the known-future columns: lay them over a plan, and say how far the answer can be trusted."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from forecastlab.data.outlook.forecast_table import is_text
from forecastlab.data.outlook.future import coming_values
from forecastlab.data.outlook.plan_changes import plan_changes
from forecastlab.data.panel import Columns, Panel
from forecastlab.features.inputs import differs
from forecastlab.messages.base import Message, Names
from forecastlab.messages.planning import ChangesIgnored, CovariatesPartlyIgnored, WhatIfChangesNothing
from forecastlab.models.ensemble import WeightedFit
from forecastlab.models.fitted import Fitted

_NOTABLE_WEIGHT = 0.15  # members that ignore a what-if are warned of once they hold this share of the weight
_ROUNDING = 1e-9
Parts = tuple[Panel, Panel]  # as `conform` gives them: the model's series, and the new ones


def plans_to_compare(
    plan: Parts, changes: Parts | None, history: Panel | None, horizon: int
) -> tuple[Parts, Parts | None]:
    """The plan to forecast and, where it is a what-if, its base. `history` is the data of the run.

    If the newer data ends where that did, the run's own plan is the base wherever no other is given.
    """
    known, new = plan
    same_end = history is not None and history.last_label == known.last_label
    given = coming_values(known, horizon)
    if changes and history and same_end and all(np.isnan(values).all() for values in given.values()):
        known = replace(known, launches=history.launches)
    own = _values_for(known, history, horizon) if history and same_end else {}
    for values in own.values():
        values[:, np.flatnonzero(~known.observed.any(axis=0))] = np.nan  # the newer data lacks those series
    earlier = with_coming(known, own)
    if not changes:
        return plan, (earlier, new) if changed_columns(earlier, known, horizon) else None
    base = with_coming(earlier, coming_values(known, horizon)), new
    known, new = (
        with_coming(part, _values_for(part, other, horizon)) for part, other in zip(base, changes, strict=True)
    )
    return (known, new), base


def what_if_table(forecast: pd.DataFrame, base: pd.DataFrame) -> pd.DataFrame:
    """The rows of what_if.csv, from two of forecast.csv."""
    table = forecast[["unique_id", "ds"]].assign(base=base["mean"], mean=forecast["mean"])
    table["change"] = np.where(np.isclose(table["mean"], table["base"], _ROUNDING, 0), 0, table["mean"] - table["base"])
    ids = [name for name, cells in forecast.items() if is_text(cells) and name not in table]
    return table.join(forecast[ids])


def with_coming(panel: Panel, coming: Columns) -> Panel:
    """With those values [step, series + launch] in the place of its own, where they are not NaN."""
    future, of_launches = dict(panel.future), {}
    for name, values in coming.items():
        values = np.where(np.isnan(values), coming_values(panel, len(values))[name], values)
        values, of_launches[name] = np.hsplit(values, [panel.series])
        history = future[name][: panel.rows]
        if history.shape[1] == 1 and np.array_equal(values, values[:, :1].repeat(panel.series, 1), equal_nan=True):
            values = values[:, :1]  # a column that all series share stays one column
        future[name] = np.vstack([np.broadcast_to(history, (panel.rows, values.shape[1])), values])
    launches = panel.launches and replace(panel.launches, future=panel.launches.future | of_launches)
    return replace(panel, future=future, launches=launches)


def _values_for(panel: Panel, source: Panel, horizon: int) -> Columns:
    """The coming values of `source`, which has the same series, laid out for the panel's launches."""
    ours, theirs = (each.launches.ids if each.launches else () for each in (panel, source))
    place = pd.Index(theirs).get_indexer(ours)
    columns = np.append(np.arange(panel.series), np.where(place < 0, -1, panel.series + place))
    return {
        name: np.where(columns < 0, np.nan, each[:, columns]) for name, each in coming_values(source, horizon).items()
    }


def changed_columns(base: Panel, other: Panel, horizon: int) -> list[str]:
    return [change.column for change in plan_changes(base, other, horizon)]


def ignored_columns(fitted: Fitted, panel: Panel, measured: pd.DataFrame | None) -> list[str]:
    """The known-future columns that the forecast does not depend on.

    Those that `measured`, the run's covariates.csv, does not list as used are tried at the far end of their range.
    """
    columns = panel.categories.columns_of(panel.future)
    used = set() if measured is None else set(measured["covariate"][measured["used"]])
    if not (doubtful := [column for column in columns if column not in used]):
        return []
    end, coming = np.array([panel.rows]), coming_values(panel, fitted.task.horizon)
    plain, ignored = fitted.forecast(panel, end).mean, []
    for column in doubtful:
        far: Columns = {}
        for name in (name for name in coming if panel.categories.column_of(name) == column):
            values = np.nan_to_num(panel.future[name])
            low, high = values.min(axis=0), values.max(axis=0)
            own = far.setdefault(name, coming[name].copy())[:, : panel.series]
            own[:] = np.where(own > (low + high) / 2, low, high + (low == high))
        if not differs(plain, fitted.forecast(with_coming(panel, far), end).mean):
            ignored.append(column)
    return ignored


def what_if_warnings(
    model: str, parts: list[WeightedFit], base: Panel, other: Panel, ignored: list[str]
) -> Iterator[Message]:
    """`ignored` are the columns that have been warned of already."""
    changed = changed_columns(base, other, parts[0].fitted.task.horizon)
    if not changed:
        yield WhatIfChangesNothing()
        return
    with_history = np.flatnonzero(base.observed.any(axis=0))  # a launch responds by a rule of its own
    of_series = changed_columns(
        base.of_series(with_history), other.of_series(with_history), parts[0].fitted.task.horizon
    )
    if set(of_series) <= set(ignored):
        return
    end = np.array([base.rows])
    deaf = [part for part in parts if not differs(*(part.fitted.forecast(each, end).mean for each in (base, other)))]
    if len(deaf) == len(parts):
        yield ChangesIgnored(model, Names.of(changed))
    elif (share := sum(part.weight for part in deaf)) >= _NOTABLE_WEIGHT:
        yield CovariatesPartlyIgnored(Names.of(part.name for part in deaf), share)
