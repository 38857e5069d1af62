"""What follows the jobs of sweep=compare: the ensemble, the refit and the answer."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from forecastlab.cli.config import Composer
from forecastlab.cli.main import command
from forecastlab.core import compare as core
from forecastlab.core.run import make_run
from forecastlab.core.spec import Options, RunSpec
from forecastlab.data.panel import Panel
from forecastlab.data.task_settings import TaskSettings
from forecastlab.data.time.clock import Clock
from forecastlab.models.base import Context, build_model
from forecastlab.models.ensemble import saved_blend
from forecastlab.models.fitted import Fitted
from forecastlab.runs.candidate import Candidate
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.saved_model import SavedModel
from forecastlab.runs.stored_run import open_run
from forecastlab.selection.collect import collect
from forecastlab.selection.ranking import rank
from forecastlab.workflows.audit import audit
from tests.helpers import single_run, sweep

BASE = Composer().settings(["model=zero", "task.horizon=2", "task.lookback=null", "study.select=true"])
BASELINES = "forecastlab.models.local.baselines"
CANDIDATES = {
    "zero": "Zero",
    "persistence": "Persistence",
    "seasonal_naive": "SeasonalNaive",
    "seasonal_mean": "SeasonalMean",
}


def weekly(rows=400, series=3):
    """A weekly rhythm, a wandering level and noise: no baseline sees all that can be forecast."""
    random = np.random.default_rng(0)
    level = np.zeros((rows, series))
    for row in range(1, rows):
        level[row] = 0.9 * level[row - 1] + random.normal(size=series)
    target = 30 + level + 2 * np.sin(np.arange(rows) * 2 * np.pi / 7)[:, None] + random.normal(size=level.shape)
    return Panel(target, tuple("abc"[:series]), Clock("2024-01-01", "D"))


def compare(folder, panel, candidates=CANDIDATES, **top):
    """The runs by model, after the study has concluded."""
    models = [{"_target_": f"{BASELINES}.{kind}", "name": name} for name, kind in candidates.items()]
    task, options = TaskSettings(horizon=2), Options.of(BASE | top)
    study = core.compare(panel, task, models, store=FolderStore(folder), options=options)
    return {run.model: run for run in study.runs.values()}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return compare(tmp_path_factory.mktemp("study"), weekly())


def weights(run):
    """By member, each [series]."""
    state = SavedModel.read(run.folder / "model").state
    blend = saved_blend(state)
    return dict(zip(state.facts["members"], blend.evidence.weights(run.task, blend.members)[0].T, strict=True))


def test_the_ensemble_wins_where_members_see_different_things(runs):
    for split in ("validation", "test"):
        assert min(runs, key=lambda name: runs[name].score(split)) == "ensemble"
    assert "zero" not in weights(runs["ensemble"])


def test_its_test_forecast_is_the_weighted_sum_of_the_stored_ones(runs):
    shares = weights(runs["ensemble"])
    expected = sum(share * runs[name].backtest("test").mean for name, share in shares.items())
    np.testing.assert_allclose(runs["ensemble"].backtest("test").mean, expected)
    np.testing.assert_allclose(sum(shares.values()), 1)


def test_its_validation_score_is_held_out(runs, tmp_path):
    panel, row = weekly(), 300
    other = compare(tmp_path, replace(panel, target=panel.target + 9 * (np.arange(400) >= row)[:, None]))
    ours, theirs = (each["ensemble"].backtest("validation").quantiles for each in (runs, other))
    earlier = runs["ensemble"].task.origins(panel, "validation") <= row
    np.testing.assert_array_equal(ours[earlier], theirs[earlier])
    assert not np.allclose(weights(other["ensemble"])["persistence"], weights(runs["ensemble"])["persistence"])


def test_test_values_change_neither_weights_nor_winner(runs, tmp_path):
    panel = weekly()
    target = panel.target * np.where(np.arange(400) >= 320, 100, 1)[:, None]
    other = compare(tmp_path, Panel(target, panel.ids, panel.clock))
    np.testing.assert_equal(weights(other["ensemble"]), weights(runs["ensemble"]))
    assert other["ensemble"].refit


def test_only_the_winner_and_its_members_are_refitted_and_give_the_forecast(runs):
    shares = weights(runs["ensemble"])
    assert {name for name, run in runs.items() if run.refit} == {"ensemble", *shares}
    expected = sum(np.repeat(share, 2) * runs[name].forecast()["mean"] for name, share in shares.items())
    np.testing.assert_allclose(runs["ensemble"].forecast()["mean"], expected)
    all_rows = weekly().target[400 % 7 :: 7, 0].mean()
    assert runs["seasonal_mean"].forecast()["mean"][0] == pytest.approx(all_rows)


def test_the_ensemble_forecasts_from_its_own_folder_alone(runs, tmp_path):
    copy = open_run(shutil.copytree(runs["ensemble"].folder, tmp_path / "copy"))
    fitted = SavedModel.read(copy.folder / "refit").load(build_model(copy.config()), Context())
    mean = fitted.forecast(weekly(), np.array([400])).mean
    np.testing.assert_allclose(mean[0].T.ravel(), copy.forecast()["mean"])


def test_its_stored_config_repeats_it_and_passes_the_audit(runs, tmp_path):
    plan = RunSpec.of(runs["ensemble"].config(), weekly())
    again = make_run(plan)
    for split in ("validation", "test"):
        assert again.score(split) == pytest.approx(runs["ensemble"].score(split))
    assert {found.check for found in audit(plan) if found.passed} >= {"seed", "origin", "saved", "test period"}


def test_a_second_comparison_repeats_nothing_unless_the_members_change(runs, tmp_path):
    folder = shutil.copytree(runs["ensemble"].folder.parent, tmp_path / "study")
    assert {name: run.finished_at for name, run in compare(folder, weekly()).items()} == {
        name: run.finished_at for name, run in runs.items()
    }
    more = compare(folder, weekly(), CANDIDATES | {"train_mean": "TrainMean"})
    assert more["ensemble"].identity != runs["ensemble"].identity


def test_data_too_short_to_backtest_gets_no_ensemble_and_still_a_forecast(tmp_path):
    made = compare(tmp_path, weekly(rows=5))
    assert "ensemble" not in made
    assert pd.notna(made["persistence"].forecast()).all(axis=None)


def test_a_candidate_that_does_not_suit_is_skipped_and_left_out(tmp_path):
    made = compare(tmp_path, Panel(weekly().target, ("a", "b", "c")), CANDIDATES | {"train_mean": "TrainMean"})
    assert made["seasonal_naive"].status == "skipped"
    assert "no known season" in str(made["seasonal_naive"].reason)
    assert set(made["ensemble"].config()["model"]["members"]) == {"zero", "persistence", "train_mean"}


def test_one_setting_is_not_blended_and_a_plain_sweep_not_refitted(tmp_path):
    alone = compare(tmp_path / "alone", weekly(), {"persistence": "Persistence"})
    assert list(alone) == ["persistence"] and alone["persistence"].refit
    plain = compare(tmp_path / "plain", weekly(), study={"select": False})
    assert list(plain) == list(CANDIDATES) and not any(run.refit for run in plain.values())


@pytest.mark.long
@pytest.mark.slow
def test_a_failed_refit_makes_the_command_fail_and_keeps_the_forecasts(tmp_path, monkeypatch):
    def broken(*_):
        raise RuntimeError("no luck")

    monkeypatch.setattr(Fitted, "refit", broken)
    assert command(["sweep=compare", "model=persistence,seasonal_mean", "data.stops=3", f"out={tmp_path}"]) == 1
    assert len(list(tmp_path.glob("*-*/forecast.csv"))) == 3 and (tmp_path / "report/forecast.csv").exists()


@pytest.mark.long
def test_the_studys_ensemble_is_ranked_apart_from_a_run_of_model_ensemble(tmp_path):
    small = ["data.stops=3", f"out={tmp_path}"]
    single_run("model=ensemble", "task.rolling=true", *small)
    sweep("sweep=compare", "model=persistence,seasonal_mean", *small)
    blends = [candidate for candidate in collect([FolderStore(tmp_path)]).headline.ranked if candidate.ensemble]
    assert sorted(candidate.seeds for candidate in blends) == [(), (0,)]


@pytest.mark.parametrize(
    ("ensemble_score", "delivered", "winner"),
    [(10.4, False, "ensemble"), (10.7, False, "network"), (10.4, True, "network")],
)
def test_a_network_must_lead_the_ensemble_by_its_seeds_standard_error(runs, ensemble_score, delivered, winner):
    def scored(run, score, **changes):
        metrics = {"validation": {"rmse": score}, "test": {"rmse": 1.0}}
        return replace(run, metrics=metrics, **changes)

    # The mean is 10, and its standard error 0.58.
    seeds = [
        scored(runs["persistence"], 9.0 + seed, seed=seed, deterministic=False, refit=delivered) for seed in range(3)
    ]
    blend = scored(runs["ensemble"], ensemble_score, refit=False)
    candidates = [Candidate("network", {}, seeds), Candidate("ensemble", {}, [blend])]
    assert rank("task", "data", "", {}, candidates, blend).winner.name == winner
