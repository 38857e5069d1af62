"""Each planted fault must fail the check that is meant for it, and no other."""

import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
from tinygrad import Tensor, TinyJit

from forecastlab.cli import audit as entry
from forecastlab.cli.config import Composer
from forecastlab.core.run import make_run
from forecastlab.core.spec import RunSpec
from forecastlab.data.forecast import Forecast
from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.errors import UserError
from forecastlab.features.windows import Windows
from forecastlab.kernels.runtime.device import running_on
from forecastlab.models.base import Forecaster, Model, State, Traits, build_model
from forecastlab.runs.folder_store import FolderStore
from forecastlab.workflows.audit import audit
from tests.helpers import spec_of

BASE = Composer().settings(["model=persistence", "task.horizon=2", "task.lookback=4"])


def noise(rows=120, series=3, seed=0):
    return np.random.default_rng(seed).normal(10, 2, (rows, series))


PANEL = Panel(
    noise(), ("a", "b", "c"), Clock("2024-01-01", "D"), {"rain": noise(seed=1)}, {"price": noise(122, 1, seed=2)}
)


@dataclass(frozen=True)
class Planted(Model):
    """The mean of the last rows, shifted by the covariates and a random bias. It is honest but for `fault`."""

    fault: str = ""

    def fit(self, panel, task, context):
        seen = panel.target if self.fault == "scaler on all rows" else task.training_rows(panel)
        price = panel.future["price"][: None if self.fault == "covariate scaler on all rows" else task.train_end]
        bias = np.random.default_rng(None if self.fault == "unseeded" else context.seed).normal(size=1)
        state = State({"scale": np.nanstd(seen, axis=0), "bias": bias + price.mean()})
        return _PlantedForecaster(self.fault, state, task, kept_outside=self.fault == "outside its state")

    def load(self, state, panel, task, context):
        return _PlantedForecaster(self.fault, state, task, kept_outside=False)


class _PlantedForecaster(Forecaster):
    def __init__(self, fault, state, task, kept_outside):
        self.fault, self.state, self.task, self.kept_outside = fault, state, task, kept_outside

    def forecast(self, panel, origins):
        def window(values, fault):
            return values[origins[:, None] - np.arange(1, 5) + (self.fault == fault)].mean(axis=1)

        inputs = window(panel.past["rain"], "past covariate read ahead") + panel.future["price"][origins]
        shift = self.state.arrays["scale"] * (inputs + self.state.arrays["bias"] + self.kept_outside)
        mean = window(panel.filled, "window reaches target") + shift
        if self.fault == "scaler at forecast time":
            mean /= np.nanstd(panel.target, axis=0)
        if self.fault == "normalised over the batch":
            mean -= mean.mean(axis=0)
        if self.fault == "dropout left on":
            mean += np.random.default_rng().normal(size=mean.shape)
        return Forecast(np.repeat(mean[:, None], self.task.horizon, axis=1))


def findings(model, panel=PANEL):
    return {found.check: found for found in audit(spec_of(BASE, panel, model=model))}


def failures(model, panel=PANEL):
    return {check for check, found in findings(model, panel).items() if found.passed is False}


def test_an_honest_model_passes():
    found = findings(Planted())
    assert all(found[check].passed for check in ("seed", "origin", "saved", "test period", "known future"))
    assert found["jit"].passed is not False


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("scaler on all rows", "test period"),
        ("covariate scaler on all rows", "test period"),
        ("scaler at forecast time", "origin"),
        ("window reaches target", "origin"),
        ("past covariate read ahead", "origin"),
        ("normalised over the batch", "origin"),
        ("unseeded", "seed"),
        ("dropout left on", "seed"),
        ("outside its state", "saved"),
    ],
)
def test_a_planted_fault_fails_its_check(fault, check):
    assert failures(Planted(fault)) == {check}


@pytest.mark.parametrize("size", [1e-6, 1e9])
def test_a_leak_is_caught_at_any_scale_among_many_series_with_gaps(size):
    target = noise(series=40) * size
    target[np.random.default_rng(1).random(target.shape) < 0.1] = np.nan
    panel = replace(PANEL, target=target, ids=tuple(map(str, range(40))), past={"rain": noise(series=1)})
    assert failures(Planted(), panel) == set()
    assert failures(Planted("window reaches target"), panel) == {"origin"}
    assert failures(Planted("scaler on all rows"), panel) == {"test period"}


def test_a_model_that_is_wrongly_marked_deterministic_fails():
    class Marked(Planted):
        deterministic = True

    assert "marked deterministic" in findings(Marked())["seed"].text


def test_a_column_that_gives_the_target_away_fails():
    panel = replace(PANEL, future=PANEL.future | {"revenue": 3 * PANEL.target})
    assert failures(Planted(), panel) == {"known future"}
    assert "revenue" in findings(Planted(), panel)["known future"].text


@pytest.mark.parametrize(("stale", "failed"), [(False, set()), (True, {"jit"})])
def test_a_jitted_step_that_replays_a_stale_batch_fails(stale, failed):
    class OwnLoop(Planted):
        def fit(self, panel, task, context):
            with running_on(context.device):
                rows = Tensor(task.training_rows(panel).astype(np.float32)).realize()
                level = Tensor.zeros(3).contiguous().realize()
                step = TinyJit(lambda batch: level.assign(level + 0.5 * (batch.mean(axis=0) - level)).realize())
                for start in range(0, 48, 8):
                    batch = rows[start : start + 8]
                    step((batch.contiguous() if stale else batch.clone()).realize())  # the first is a view
                return self.load(State({"scale": np.ones(3), "bias": level.numpy()}), panel, task, context)

    assert failures(OwnLoop()) == failed


@pytest.mark.long
def test_a_window_that_reaches_its_target_and_a_scaler_on_all_rows_are_caught_in_a_network(monkeypatch):
    """The faults are planted in the code that all networks share."""
    history = Windows.history
    monkeypatch.setattr(Windows, "history", lambda self, origins, series: history(self, origins + 1, series))
    monkeypatch.setattr(Task, "training_rows", lambda self, panel: panel.target)
    network = build_model(Composer().settings(["model=lstm", "model.hidden=4"]))
    assert failures(network) == {"origin", "test period"}


def test_what_cannot_be_audited_is_refused():
    class Elsewhere(Planted):
        traits = Traits(looks_ahead=False)

    with pytest.raises(UserError, match="made elsewhere"):
        findings(Elsewhere())
    with pytest.raises(UserError, match="too short"):
        findings(Planted(), Panel(noise(5), PANEL.ids))


def command(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["audit", *map(str, arguments)])
    with pytest.raises(SystemExit) as end:
        entry.main()
    return end.value.code


def test_the_command_audits_a_users_model_and_exits_with_one(tmp_path, monkeypatch, capsys):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "peek.yaml").write_text("_target_: peeking_model.Peek\nname: peek\n")
    (tmp_path / "peeking_model.py").write_text(
        "from forecastlab.models.local.baselines import Persistence\n"
        "class Peek(Persistence):\n"
        "    def predict(self, state, panel, task, origins):\n"
        "        return super().predict(state, panel, task, origins + 1)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert command(monkeypatch, "--config-dir", tmp_path, "model=peek", "data.stops=4") == 1
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 6 and [line.split()[1] for line in lines if line.startswith("FAIL")] == ["origin"]
    assert command(monkeypatch, "model=ensemble", "data.stops=4") == 0


def test_the_command_audits_a_stored_run(tmp_path, monkeypatch, capsys):
    run = make_run(RunSpec.of(BASE, PANEL, FolderStore(tmp_path)))
    assert command(monkeypatch, f"run={run.folder}") == 0
    assert "pass  known future" in capsys.readouterr().out
    assert "alone" in command(monkeypatch, f"run={run.folder}", "seed=1")
