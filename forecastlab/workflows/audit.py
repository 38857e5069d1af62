"""The checks of the audit. Each changes what must not matter, and sees whether the result stays.

The model is cut down to a few series, origins and batches. So a fault that appears only later in training, or only in
another series, is missed.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from forecastlab.core.spec import RunSpec
from forecastlab.data.forecast import Forecast
from forecastlab.data.hierarchy import levels_of
from forecastlab.data.panel import Columns, Panel
from forecastlab.data.scaling import Scaler
from forecastlab.data.screening.bounds import bounds_at
from forecastlab.data.screening.guard import guarded
from forecastlab.data.screening.leaks import target_leak
from forecastlab.data.screening.zeros import gone_to_zero
from forecastlab.data.task import Task
from forecastlab.errors import UserError
from forecastlab.evaluation.backtest import Backtest
from forecastlab.evaluation.past_forecasts import PastForecasts
from forecastlab.models.base import Context, Model
from forecastlab.models.ensemble import Ensemble, RollingEnsembleForecaster
from forecastlab.models.fitted import Fitted

_MOST_SERIES, _MOST_ORIGINS, _PROBES, _PATHS = 16, 16, 4, 64
# A JIT replays from its third call, so two such epochs replay four different batches.
_SHORT_TRAINING = {"epochs": 2, "steps_per_epoch": 3, "batch_size": 8, "patience": 0, "validate_every": 1}
# Tolerances, with forecasts in each series' standard deviations. The second is for a reloaded model and for a fit
# without the JIT, where rounding may differ.
_SAME, _SAME_BUT_FOR_ROUNDING = 1e-6, 1e-4


class Finding(NamedTuple):
    check: str
    passed: bool | None  # None: it does not apply, or cannot tell
    text: str

    def __str__(self) -> str:
        outcome = {True: "pass", False: "FAIL", None: "skip"}[self.passed]
        return f"{outcome}  {self.check:<12}  {self.text}"


def audit(spec: RunSpec) -> Iterator[Finding]:
    trial = _Trial.of(spec)
    fitted = trial.fit()
    outcome = trial.outcome(fitted)

    # A model that calls itself deterministic runs once for all seeds, so another seed must change nothing.
    seed = trial.context.seed + 1 if trial.model.traits.deterministic else trial.context.seed
    again = trial.fit(context=replace(trial.context, seed=seed))
    repeats = _same(outcome, trial.outcome(again))
    fault = "Two fits with one seed differ. Draw all randomness from context.seed."
    if trial.model.traits.deterministic:
        fault = "Two fits differ, though the model is marked deterministic."
    yield Finding("seed", repeats, "Two fits with one seed give one result." if repeats else fault)

    if _same(trial.forecasts(fitted), trial.forecasts(fitted)):
        yield _origin(trial, fitted)
        yield _saved(trial, fitted)
    else:
        yield from (Finding(check, None, "Cannot tell: its forecasts do not repeat.") for check in ("origin", "saved"))
    if repeats:
        yield _test_period(trial, outcome)
        yield _jit(trial, outcome)
    else:
        yield from (Finding(check, None, "Cannot tell: its fit does not repeat.") for check in ("test period", "jit"))

    if trial.task.rolling or trial.task.guard:
        yield (
            _selection(trial, fitted)
            if repeats
            else Finding("selection", None, "Cannot tell: its fit does not repeat.")
        )

    if spec.panel.future:
        leak = target_leak(spec.panel, spec.task)
        yield Finding("known future", not leak, str(leak) if leak else "No known-future column gives the target away.")
    else:
        yield Finding("known future", None, "The data has no known-future column.")


def _origin(trial: "_Trial", fitted: Fitted) -> Finding:
    clean = fitted.forecast(trial.panel, trial.probes)
    for index, origin in enumerate(trial.probes):
        later = np.arange(trial.panel.rows)[:, None] >= origin
        # Later origins stay in the batch, so that a leak from one example to another shows too.
        changed = fitted.forecast(_scrambled(trial.panel, later), trial.probes)
        if not _same(trial.scaled(clean[: index + 1]), trial.scaled(changed[: index + 1])):
            return Finding(
                "origin",
                False,
                f"The forecast from {trial.panel.clock.label(origin)} changes with values from then on: "
                "a window or a scaler reaches the target.",
            )
    return Finding(
        "origin", True, f"At {len(trial.probes)} origins, the forecast stays when what follows is scrambled."
    )


def _selection(trial: "_Trial", fitted: Fitted) -> Finding:
    """The whole procedure is run again on scrambled rows, as a backtest and not one forecast at a time."""
    probes = trial.probes
    if not trial.task.rolling:  # a fixed split calibrates its validation intervals on validation itself
        probes = probes[probes >= trial.task.validation_end]
    for origin in probes:
        later = np.arange(trial.panel.rows)[:, None] >= origin
        clean, changed = (
            _chosen_at(trial, fitted, panel, origin) for panel in (trial.panel, _scrambled(trial.panel, later))
        )
        for name in clean:
            if not _same({name: clean[name]}, {name: changed[name]}):
                moment = trial.panel.clock.label(origin)
                return Finding("selection", False, f"The {name} at {moment} change with values from then on.")
    return Finding(
        "selection",
        True,
        f"At {len(probes)} origins, no weight, width, bound, correlation or flag depends on later rows.",
    )


def _chosen_at(trial: "_Trial", fitted: Fitted, panel: Panel, origin: int) -> Columns:
    """All that the procedure settles at one origin, by the words for it."""
    task, at, chosen = trial.task, np.array([origin]), {}
    inputs = guarded(panel, task, task.train_end)
    chosen["flags on wild values and closed seasons"] = np.isnan(inputs.target[:origin])
    if task.guard:
        chosen["flags on series that have gone to zero"] = gone_to_zero(inputs, task.season, at)
    for name, values in (inputs.past | inputs.future).items():
        chosen[f"flags on wild values of {name}"] = values[:origin]
    bounds = bounds_at(panel, task, at)
    limits = np.broadcast_arrays(bounds.floor, bounds.ceiling, np.ones((task.horizon, 1)))[:2]
    chosen["bounds"] = np.where(np.isfinite(limits), limits, np.nan)
    if isinstance(fitted.forecaster, RollingEnsembleForecaster):
        chosen["blend's weights"] = fitted.forecaster.blender(inputs, at).weights(at)
    forecasts = {split: fitted.backtest(panel, split) for split in task.backtest_splits()}
    for _, _, marginals in Backtest(panel, task).walk(forecasts, at):
        scaled = trial.scaled(marginals.at_levels(task.quantiles))
        chosen["forecasts"], chosen["intervals"] = scaled["mean"], scaled["quantiles"]
        cells, past = ~np.isnan(marginals.mean[0]), PastForecasts.of(panel, task, forecasts)
        paths = past.distribution(marginals, cells, levels_of(panel), origin).paths(_PATHS)
        chosen["correlations between steps and series"] = trial.scaled(Forecast(paths))["mean"]
    return chosen


def _saved(trial: "_Trial", fitted: Fitted) -> Finding:
    loaded = Fitted.load(trial.model, fitted.state, trial.panel.head(0), trial.task, trial.context)
    if _same(trial.forecasts(fitted), trial.forecasts(loaded), _SAME_BUT_FOR_ROUNDING):
        return Finding("saved", True, "Rebuilt from its state alone, it gives the same forecasts.")
    return Finding("saved", False, "Rebuilt from its state, it forecasts otherwise: it keeps something outside it.")


def _test_period(trial: "_Trial", outcome: Columns) -> Finding:
    panel, task = trial.panel, trial.task
    test = np.arange(panel.rows)[:, None] >= task.validation_end
    if panel.examples:
        origins, series = task.pairs(panel, "test")
        test = np.zeros(panel.target.shape, bool)
        test[origins[:, None] + np.arange(task.horizon), series[:, None]] = True
    if _same(outcome, trial.outcome(trial.fit(_scrambled(panel, test, future=True)))):
        return Finding("test period", True, "The fit stays when the test period is scrambled.")
    cause = "a scaler or other statistic is taken over all rows. Take it from task.training_rows(panel)."
    if panel.examples:
        cause = "this data's split is not in time, and its test targets lie among the training rows."
    return Finding("test period", False, f"The fit changes with the test period: {cause}")


def _jit(trial: "_Trial", outcome: Columns) -> Finding:
    if "tinygrad" not in sys.modules:
        return Finding("jit", None, "The model does not use tinygrad.")
    import tinygrad

    with tinygrad.Context(JIT=0):  # reaches a user's own TinyJit too
        plain = trial.outcome(trial.fit(context=replace(trial.context, jit=False)))
    # Adam can turn the rounding of a zero gradient into a whole step, so forecasts are compared and not weights.
    results = [{key: value for key, value in side.items() if not key.startswith("state.")} for side in (outcome, plain)]
    if _same(results[0], results[1], _SAME_BUT_FOR_ROUNDING):
        return Finding("jit", True, "With and without the JIT, the losses and forecasts are the same.")
    return Finding("jit", False, "The JIT changes the result: a jitted step replays a stale batch or stale weights.")


class _OpenTask(Task):
    """Hands `fit` the test rows that a run withholds. A model that reads all it is given then shows itself."""

    def visible(self, panel: Panel) -> Panel:
        return panel


@dataclass(frozen=True, eq=False)
class _Trial:
    """A spec cut down to a few series, origins and batches."""

    model: Model
    panel: Panel
    task: Task
    context: Context
    probes: np.ndarray  # the origins that are forecast

    @staticmethod
    def of(spec: RunSpec) -> "_Trial":
        model, panel, task = spec.model, spec.panel, spec.task
        if not model.traits.looks_ahead:
            raise UserError(
                f"model={spec.model_name} cannot be audited: its forecasts were made elsewhere.",
                "Audit the code that made them, or choose another model.",
            )
        if not task.backtested:
            raise UserError("The data is too short to hold a test period to scramble.", "Lower task.horizon.")
        model.check(panel, task)
        if isinstance(model, Ensemble):  # one seed each, and the short training
            members = {name: replace(m, seeds=m.seeds[:1], trainer=None) for name, m in model.members.items()}
            model = replace(model, members=members)
        stride = task.stride * -(-len(task.origins(panel, "validation")) // _MOST_ORIGINS)
        task = replace(task, stride=stride)
        origins = np.union1d(task.origins(panel, "validation"), task.origins(panel, "test"))
        probes = np.unique(origins[np.linspace(0, len(origins) - 1, _PROBES).astype(int)])
        context = replace(spec.context, trainer=replace(spec.context.trainer, **_SHORT_TRAINING))  # type: ignore[arg-type]
        return _Trial(model, _fewer_series(panel), _OpenTask(**vars(task)), context, probes)

    def fit(self, panel: Panel | None = None, context: Context | None = None) -> Fitted:
        return Fitted.fit(self.model, panel or self.panel, self.task, context or self.context)

    def scaled(self, forecast: Forecast) -> Columns:
        scaler = Scaler.fit(self.panel.target)
        quantiles = {} if forecast.quantiles is None else {"quantiles": scaler(np.moveaxis(forecast.quantiles, -1, 0))}
        return {"mean": scaler(forecast.mean)} | quantiles

    def forecasts(self, fitted: Fitted) -> Columns:
        return self.scaled(fitted.forecast(self.panel, self.probes))

    def outcome(self, fitted: Fitted) -> Columns:
        """All that can be seen of a fit. The losses show training that the kept checkpoint may not."""
        losses = np.array([epoch.get("train_loss") for epoch in fitted.forecaster.curve], float)
        state = {f"state.{name}": values for name, values in fitted.state.arrays.items()}
        return self.forecasts(fitted) | {"losses": losses} | state


def _same(a: Columns, b: Columns, tolerance: float = _SAME) -> bool:
    return a.keys() == b.keys() and all(
        a[key].shape == b[key].shape and np.allclose(a[key], b[key], tolerance, tolerance, equal_nan=True) for key in a
    )


def _scrambled(panel: Panel, cells: np.ndarray, future: bool = False) -> Panel:
    """What lies in `cells` [time, series or 1] becomes far-off noise; known-future covariates only if `future`."""
    random = np.random.default_rng(0)

    def scramble(values: np.ndarray) -> np.ndarray:
        scaler = Scaler.fit(values)
        noise = scaler.mean + scaler.scale * random.normal(10, 10, values.shape)
        noise[1:][(random.random(values.shape) < 0.05)[1:] & np.isnan(values).any()] = np.nan
        chosen = cells if values.shape[1] == panel.series else cells.all(axis=1, keepdims=True)
        chosen = np.pad(chosen, ((0, len(values) - panel.rows), (0, 0)))
        return np.where(chosen, noise, values).astype(values.dtype)

    return replace(
        panel,
        target=scramble(panel.target),
        past={name: scramble(values) for name, values in panel.past.items()},
        future={name: scramble(values) if future else values for name, values in panel.future.items()},
    )


def _fewer_series(panel: Panel) -> Panel:
    if panel.series <= _MOST_SERIES or panel.graph is not None or panel.examples:
        return panel
    return panel.of_series(np.linspace(0, panel.series - 1, _MOST_SERIES).astype(int))
