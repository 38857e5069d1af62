"""The ensemble of a sweep's finished runs. It reads their stored forecasts, and runs none of them again."""

from collections import Counter
from dataclasses import asdict, dataclass, replace

import numpy as np

from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import SCORED_SPLITS, Task
from forecastlab.models.base import Context, Forecaster, State
from forecastlab.models.ensemble import Ensemble, Team
from forecastlab.models.fitted import Fitted
from forecastlab.runs.identity import digest
from forecastlab.runs.run import Run
from forecastlab.runs.saved_model import SavedModel
from forecastlab.support.settings import Settings
from forecastlab.workflows import experiment
from forecastlab.workflows.plan import Plan


def plan_ensemble(runs: list[Run], settings: Settings, panel: Panel) -> Plan:
    """`runs` are finished runs of one task, and `settings` are those of any of their jobs."""
    by_setting: dict[str, list[Run]] = {}
    for run in runs:
        by_setting.setdefault(digest(run.result["settings"]), []).append(run)
    teams, members, seen = {}, {}, Counter[str]()
    for team in by_setting.values():
        model, config, context = team[0].result["model"], team[0].config(), Context.of(team[0].config())
        seen[model] += 1
        name = model if seen[model] == 1 else f"{model}_{seen[model]}"
        teams[name] = team
        members[name] = {
            "model": config["model"],
            "lookback": team[0].task.lookback,
            "seeds": [run.result["seed"] for run in team],
            "trainer": asdict(context.trainer),
            "optimizer": asdict(context.optimizer),
        }
    # The stored config names the plain Ensemble, which loads from the run's folder alone.
    model = {"_target_": "ensemble", "name": "ensemble", "members": members}
    plan = Plan.of(settings | {"model": model}, panel)
    assert isinstance(plan.model, Ensemble)
    return replace(plan, model=_EnsembleOfRuns(plan.model.members, runs=teams, whole=panel))


def members_in_use(plan: Plan, ensemble: Run) -> list[Run]:
    """Those of the plan's runs that were given weight."""
    assert isinstance(plan.model, _EnsembleOfRuns)
    names = SavedModel.read(ensemble.folder / "model").state.facts["members"]
    return [run for name in names for run in plan.model.runs[name]]


@dataclass(frozen=True, kw_only=True)
class _EnsembleOfRuns(Ensemble):
    runs: dict[str, list[Run]]
    whole: Panel  # `fit` is handed a part of it

    deterministic = True
    trained = on_device = False
    unlisted_keys = ("members",)

    def content(self) -> str:
        return digest({name: [run.result["identity"] for run in team] for name, team in self.runs.items()})

    def _suitable(self, panel: Panel, task: Task) -> list[str]:
        return list(self.runs)

    def _fit(self, name: str, panel: Panel, task: Task, context: Context) -> Team:
        return [_replayed(run, "model") for run in self.runs[name]]

    def _refit(self, name: str, chosen: State, panel: Panel, task: Task, context: Context) -> Team:
        refits = [experiment.refit(Plan.of(run.config(), self.whole), run) for run in self.runs[name]]
        return [_replayed(run, "refit") for run in refits]


def _replayed(run: Run, stage: str) -> Fitted:
    saved = SavedModel.read(run.folder / stage)
    state, fallback = Fitted.unpack(saved.state)
    return Fitted(_Replay(run, state, saved.ahead), saved.task, fallback)


class _Replay(Forecaster):
    """Answers for the origins that the run stored: those of each scored split, and the data's end."""

    splits = SCORED_SPLITS

    def __init__(self, run: Run, state: State, ahead: Forecast | None) -> None:
        self.run, self.state, self.ahead = run, state, ahead
        self.parameters = run.result["parameters"]
        self.earlier_cost = {key: run.result[key] for key in ("fit_seconds", "compile_seconds", "latency_seconds")}

    def forecast(self, panel: Panel, origins: np.ndarray) -> Forecast:
        for split in SCORED_SPLITS:
            if np.array_equal(origins, self.run.task.origins(panel, split)):
                return self.run.backtest(split)
        assert self.ahead is not None and origins.tolist() == [panel.rows]
        return self.ahead
