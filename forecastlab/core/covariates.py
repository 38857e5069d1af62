"""How much each covariate helped a run on test: forecast again with that column held at its usual value."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecastlab.core.spec import RunSpec
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.evaluation.backtest import Backtest
from forecastlab.features.inputs import at_usual_values, differs, inputs_of
from forecastlab.runs.run import Run
from forecastlab.selection.ensemble import Members

# Origins are thinned to an estimated _SECONDS. If even the fewest would take over MOST_SECONDS, there is no table.
_SECONDS, MOST_SECONDS = 3.0, 40.0
SECONDS_A_VALUE = 5e-8  # each forecast first takes the covariates' effects out of the whole panel
_FEWEST_ORIGINS, _MOST_ORIGINS = 2, 40
_LEAST_WEIGHT = 0.01  # members with a lower mean weight are not run again
TEST_WEIGHTS = "test_weights"  # [test origin, series, member], in the state of a rolling study's ensemble


def covariate_gains(run: Run, panel: Panel, members: Members | None) -> pd.DataFrame | None:
    """The rows of covariates.csv, or None where they would take too long. `members` are those of a study's ensemble."""
    if run.kind == "ensemble" and run.task.rolling and not members:  # its saved weights have seen the test
        return None
    task, inputs, every = run.task, inputs_of(panel), run.task.origins(panel, "test")
    specs = [(own, RunSpec.of(own.config(), panel), weight) for own, weight in _weighted_runs(run, panel, members)]
    seconds = (len(inputs) + 1) * sum(spec.cost.origin for _, spec, _ in specs)
    preparing = (len(inputs) + 1) * len(specs) * SECONDS_A_VALUE * panel.target.size
    if preparing + seconds * _FEWEST_ORIGINS > MOST_SECONDS:
        return None
    count = int(np.clip(_SECONDS / seconds, _FEWEST_ORIGINS, _MOST_ORIGINS))
    at = np.unique(np.linspace(0, len(every) - 1, count).round().astype(int))
    origins, mean = every[at], run.backtest("test").mean[at]

    changes = {each: np.zeros(mean.shape) for each in inputs}
    without = {each: at_usual_values(panel, task, [each]) for each in inputs}
    columns = [each for each in inputs if each.role != "holidays"]
    without_columns = without[columns[0]] if len(columns) == 1 else at_usual_values(panel, task, columns)
    for own, spec, weight in specs:
        fitted = own.saved_model().load(spec.model, spec.context)
        plain = fitted.forecast(panel, origins).mean
        reads_columns = without_columns is not panel and differs(plain, fitted.forecast(without_columns, origins).mean)
        for each in (each for each in inputs if reads_columns or each.role == "holidays"):
            changes[each] += weight[at] * np.nan_to_num(fitted.forecast(without[each], origins).mean - plain)

    # A point forecast has no quantile loss to speak of.
    scoring = replace(task, metric="mae") if task.metric in ("pinball", "crps") else task
    backtest = Backtest(panel, scoring)
    error = backtest.score("test", origins, Forecast(mean))
    rows = []
    for each, change in changes.items():
        used = differs(mean, mean + change)
        other = backtest.score("test", origins, Forecast(mean + change)) if used else error
        gain = 1 - error / other if other else 0.0
        row = {"covariate": each.column, "role": each.role, "metric": scoring.metric}
        rows.append(row | {"error": error, "error_without": other, "gain": gain, "used": used})
    return pd.DataFrame(rows).sort_values("gain", ascending=False, kind="stable", ignore_index=True)


def _weighted_runs(run: Run, panel: Panel, members: Members | None) -> list[tuple[Run, np.ndarray]]:
    """Runs whose backtest's fits add up to this one's, with weights [test origin, step or 1, series or 1].

    A rolling study's ensemble is saved with its last weights, which have seen the test. Its members are taken instead.
    """
    task, origins = run.task, run.task.origins(panel, "test")
    if not members or not task.rolling:
        return [(run, np.ones((len(origins), 1, 1)))]
    weights = run.saved_model().state.arrays[TEST_WEIGHTS][:, None]
    pairs = zip(members.values(), np.moveaxis(weights, -1, 0), strict=True)
    return [(seeds[0], weight) for seeds, weight in pairs if weight.mean() >= _LEAST_WEIGHT]
