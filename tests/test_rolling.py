"""Rolling evaluation: its periods, its folds, and that no choice reads a later row."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forecastlab
from forecastlab.cli.config import Composer
from forecastlab.core.run import make_run
from forecastlab.core.spec import RunSpec
from forecastlab.data.panel import Panel
from forecastlab.data.task_settings import TaskSettings
from forecastlab.data.time.clock import Clock
from forecastlab.errors import UserError
from forecastlab.evaluation import blending, known_errors
from forecastlab.evaluation.known_errors import CellSample, fading_sums, origin_weights
from forecastlab.evaluation.past_forecasts import PastForecasts
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.stored_run import open_run
from forecastlab.workflows.audit import audit

RANDOM = np.random.default_rng(0)
VALUES = 50 + 5 * np.sin(np.arange(200) * 2 * np.pi / 7)[:, None] + RANDOM.normal(size=(200, 3)).cumsum(axis=0) / 2
PANEL = Panel(VALUES, ("a", "b", "c"), Clock("2024-01-01", "D"))
FRAME = pd.DataFrame(VALUES, pd.date_range("2024-01-01", periods=200, name="ds"), PANEL.ids)
MODELS = ["persistence", "seasonal_naive", "seasonal_mean", "linear"]


def ends(panel=PANEL, **keys):
    task = TaskSettings(**keys).resolve(panel)[0]
    return task.train_end, task.validation_end, task.test_end, task.rolling


def test_the_periods_of_long_data_are_recent_and_set_keys_keep_the_fixed_split():
    long = Panel(np.ones((3000, 1)), ("a",), Clock("2015-01-01", "D"))
    short, far = (ends(long, rolling=True, horizon=horizon) for horizon in (14, 60))
    assert 2400 < short[0] < short[1] < short[2] == 3000 and short[3]
    assert far[1] < short[1]  # a longer horizon needs a longer test
    assert ends(long, horizon=14) == ends(long, rolling=True, horizon=14, train_end=0.7) == (2100, 2400, 3000, False)


@pytest.mark.parametrize(
    ("arguments", "rolling"), [([], True), (["task.validation_end=0.85"], False), (["data=ett"], False)]
)
def test_the_comparison_is_rolling_unless_the_command_or_the_data_set_names_a_split(arguments, rolling):
    keys = Composer().settings(["sweep=compare", *arguments])["task"]
    task = TaskSettings(**keys).resolve(Panel(np.ones((15000, 1)), ("a",)))[0]
    assert task.rolling == task.guard == rolling


def test_a_date_is_the_last_of_its_period():
    assert ends(train_end="2024-04-30", validation_end="2024-05", test_end="2024-07-18")[:3] == (121, 152, 200)
    hourly = replace(PANEL, clock=Clock("2024-01-01T00:00:00+01:00", "h", "Europe/Berlin"))
    assert ends(hourly, horizon=2, train_end="2024-01-05", validation_end="2024-01-06T11:00Z")[:2] == (120, 133)
    result = forecastlab.run(FRAME, "zero", settings={"task.validation_end": FRAME.index[170].date()})
    assert result.backtest.query("split == 'test'").cutoff.min() == FRAME.index[170]


@pytest.mark.parametrize(
    ("keys", "clock", "message"),
    [
        ({"train_end": "2023-06-01"}, PANEL.clock, "outside the data"),
        ({"test_end": "2025-06-01"}, PANEL.clock, "outside the data"),
        ({"train_end": "2024-02-31"}, PANEL.clock, "not a date"),
        ({"train_end": "01/03/2024"}, PANEL.clock, "such as 2024-03-31"),
        ({"train_end": "2024-03-01"}, Clock(), "no dates"),
        ({"folds": 500}, PANEL.clock, "more than the test period's"),
    ],
)
def test_a_wrong_date_or_too_many_folds_is_named(keys, clock, message):
    with pytest.raises(UserError, match=message):
        ends(replace(PANEL, clock=clock), **keys)


@pytest.mark.parametrize("rolling", [False, True])
def test_each_fold_is_forecast_by_a_fit_on_all_rows_before_its_cutoff(rolling):
    result = forecastlab.run(FRAME, "train_mean", horizon=5, settings={"task.folds": 3, "task.rolling": rolling})
    tested = result.backtest.query("split == 'test' and unique_id == 'a'")
    first_cutoffs = tested.groupby("mean").cutoff.min()
    assert sorted(first_cutoffs) == list(FRAME.index[[159, 171, 183]])
    for mean, cutoff in first_cutoffs.items():
        assert mean == pytest.approx(FRAME.a[:cutoff].mean())


@given(st.integers(0, 99), st.integers(1, 5), st.floats(0.5, 20))
def test_fading_sums_equal_a_loop_over_the_known_cells(seed, horizon, half_life):
    random = np.random.default_rng(seed)
    origins, at = np.sort(random.choice(np.arange(3, 25), 8, replace=False)), np.arange(32)
    values, weights = random.normal(size=(8, horizon, 2)), origin_weights(origins, horizon)
    expected = np.zeros((32, 2))
    for row, place, step in np.ndindex(32, 8, horizon):
        if origins[place] + step < row:
            expected[row] += values[place, step] * weights[place] * 0.5 ** ((row - origins[place] - 1) / half_life)
    np.testing.assert_allclose(fading_sums(values, origins, at, half_life), expected, atol=1e-12)


@given(st.integers(1, 9), st.integers(1, 30), st.integers(10, 500))
def test_a_sample_of_cells_stands_for_each_row_of_each_series_once(horizon, series, most):
    cells = CellSample.draw(np.arange(10, 30), horizon, series, most)
    assert cells.weight.sum() == pytest.approx((19 + horizon) * series)
    assert len(set(zip(cells.place, cells.step, cells.series, strict=True))) == len(cells.place)


@pytest.fixture(scope="module")
def study():
    return forecastlab.compare(FRAME, horizon=5, models=MODELS)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("row", [165, 190])
def test_later_rows_change_no_forecast_or_interval_of_the_study_and_do_change_its_forecast(study, row):
    changed = FRAME.copy()
    changed.iloc[row:] = 300 - 2 * changed.iloc[row:]
    other = forecastlab.compare(changed, horizon=5, models=MODELS)
    ours, theirs = (each.winner.backtest.drop(columns="y") for each in (study, other))
    earlier = ours.cutoff < FRAME.index[row]
    pd.testing.assert_frame_equal(ours[earlier], theirs[earlier])
    assert study.winner.notes != other.winner.notes  # the weights at the data's end


def test_the_ensemble_leads_and_its_backtest_gives_its_scores(study):
    assert study.winner.model == study.leaderboard.model[0] == "ensemble" and "a blend that favours" in study.summary
    tested = study.winner.backtest.query("split == 'test'")
    scores = study.winner.scores.loc["test"]
    assert (tested.y - tested["q0.5"]).abs().mean() == pytest.approx(scores.mae)
    assert ((tested.y - tested["mean"]) ** 2).mean() == pytest.approx(scores.mse)
    assert tested.y.between(tested["q0.1"], tested["q0.9"]).mean() == pytest.approx(scores.coverage)
    pd.testing.assert_frame_equal(study.winner.predict(FRAME), study.forecast)


def test_its_stored_config_repeats_its_scores_and_its_forecast(study, tmp_path):
    stored = open_run(study.winner.folder)
    again = make_run(RunSpec.of(stored.config() | {"refit": True}, stored.panel(), FolderStore(tmp_path)))
    assert again.metrics["test"] == pytest.approx(stored.metrics["test"])
    pd.testing.assert_frame_equal(again.forecast(), stored.forecast())


def test_a_model_that_is_clearly_best_earns_nearly_all_the_weight():
    best = forecastlab.compare(
        FRAME * 0 + np.arange(200)[:, None] % 7 + 0.5, horizon=5, models=["persistence", "seasonal_naive"]
    )
    assert best.winner.notes == ["Weights: seasonal_naive 1.00."]


def test_on_newer_rows_the_blend_follows_a_shift_that_the_study_never_saw():
    noise = pd.DataFrame(
        RANDOM.normal(100, 3, (230, 3)), pd.date_range("2024-01-01", periods=230, name="ds"), PANEL.ids
    )
    best = forecastlab.compare(noise[:200], horizon=5, models=["persistence", "train_mean"])
    assert best.winner.predict(noise)["mean"].to_numpy() == pytest.approx(100, abs=2)
    noise.iloc[210:, 0] += 100
    later = best.winner.predict(noise).groupby("unique_id")["mean"].mean()
    assert later.to_numpy() == pytest.approx([noise.a.iloc[-1], 100, 100], abs=2)


@pytest.mark.parametrize(("spread", "least", "most"), [(1, 0.8, 1.25), (4, 2, 4.5), (0.1, 0.1, 0.75)])
def test_on_newer_rows_the_intervals_follow_the_errors(spread, least, most):
    noise = np.random.default_rng(1).normal(0, 3, (240, 3))
    noise[200:] *= spread
    frame = pd.DataFrame(100 + noise, pd.date_range("2024-01-01", periods=240, name="ds"), PANEL.ids)
    result = forecastlab.run(frame[:200], "train_mean", horizon=5, settings={"task.rolling": True})
    before, after = ((table["q0.9"] - table["q0.1"]).mean() for table in (result.forecast, result.predict(frame)))
    assert least < after / before < most


def test_a_series_that_starts_to_vary_on_newer_rows_gets_an_interval():
    result = forecastlab.run(FRAME[:170].assign(a=50.5), "persistence", horizon=5, settings={"task.rolling": True})
    later = result.predict(FRAME.assign(a=np.where(np.arange(200) < 170, 50.5, FRAME.a)))
    assert (later["q0.9"] > later["q0.1"]).all()


def test_external_forecasts_are_scored_on_a_rolling_task_as_the_run_that_made_them(tmp_path):
    rolling = {"task.rolling": True}
    ours = forecastlab.run(FRAME, "seasonal_naive", horizon=5, settings=rolling)
    ours.backtest.drop(columns=["y", "split"]).to_csv(tmp_path / "theirs.csv", index=False)
    theirs = forecastlab.run(
        FRAME, "external", horizon=5, settings=rolling | {"model.path": str(tmp_path / "theirs.csv")}
    )
    columns = ["mae", "pinball", "coverage"]
    pd.testing.assert_series_equal(theirs.scores.loc["test", columns], ours.scores.loc["test", columns])


def failures(study):
    stored = open_run(study.winner.folder)
    return {
        found.check: found.text for found in audit(RunSpec.of(stored.config(), stored.panel())) if found.passed is False
    }


def peeking(values, origins, at, half_life):
    """Counts the errors of the origin's own horizon as known."""
    return fading_sums(values, origins, at + values.shape[1], half_life)


def test_the_audit_passes_the_procedure(study):
    assert failures(study) == {}


def test_the_audit_catches_a_leak_in_the_blend(study, monkeypatch):
    monkeypatch.setattr(blending, "fading_sums", peeking)
    assert "blend's weights" in failures(study)["selection"]


@pytest.mark.long
def test_the_audit_catches_a_leak_in_the_intervals(study, monkeypatch):
    monkeypatch.setattr(known_errors, "fading_sums", peeking)
    settings = Composer().settings(["model=persistence", "task.rolling=true", "task.horizon=5"])
    (failure,) = (found for found in audit(RunSpec.of(settings, PANEL)) if found.passed is False)
    assert failure.check == "selection" and "intervals" in failure.text
    assert "selection" in failures(study)


@pytest.mark.long
def test_the_audit_catches_a_leak_in_the_dependence(study, monkeypatch):
    honest = PastForecasts._known_errors
    monkeypatch.setattr(PastForecasts, "_known_errors", lambda past, row: honest(past, row + past.task.horizon))
    assert list(failures(study)) == ["selection"] and "correlations" in failures(study)["selection"]


@pytest.mark.long
def test_the_audit_catches_a_guard_that_looks_ahead(study, monkeypatch):
    def looking_ahead(panel, season, cutoff):
        return replace(panel, target=np.where(np.roll(panel.target, -1, axis=0) > 70, np.nan, panel.target))

    monkeypatch.setattr("forecastlab.data.screening.guard._screened", looking_ahead)
    assert "flags on wild values" in failures(study)["selection"]
