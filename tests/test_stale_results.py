"""A study delivers what its last finished command chose, and nothing that merely lies in its folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab import UserError
from forecastlab.cli.predict import predict
from forecastlab.core import conclusion
from forecastlab.models.local.baselines import Persistence
from forecastlab.runs.folder_store import FolderStore
from forecastlab.workflows.aggregate import aggregate
from forecastlab.workflows.export import export
from forecastlab.workflows.publish import publish
from forecastlab.workflows.score import score_folder
from tests.helpers import report_tables, single_run, sweep

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STORED = Path(__file__).parent / "stored"
VALUES = 100 + 10 * (np.arange(200) % 7)[:, None] + np.random.default_rng(0).normal(size=(200, 2))
WIDE = pd.DataFrame(VALUES, pd.date_range("2024-01-01", periods=200, name="ds"), ["a", "b"])
KEYS = ("data=table", "data.path=sales.csv", "task.horizon=5", "out=study", "study.pictures=false")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WIDE.to_csv("later.csv")


def compare(rows, *more, frame=WIDE):
    frame[:rows].to_csv("sales.csv")
    return sweep("sweep=compare", "model=zero,persistence,seasonal_mean", *KEYS, *more)[0]


def interrupted(owner, method, *arguments):
    def ctrl_c(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, method, ctrl_c)
        compare(*arguments)


def deliveries():
    """The study's forecast by each way to it."""
    export(Path("study"), Path("plan.xlsx"))
    predict(["run=study", "data.path=first.csv", "out=ahead"])
    report_tables(Path("study"))
    tables = [
        forecastlab.load("study").forecast,
        pd.read_excel("plan.xlsx", "forecast", engine="calamine"),
        score_folder(Path("study"), {"path": "later.csv"}).rows,
        *map(pd.read_csv, ("ahead/forecast.csv", "study/report/forecast.csv")),
    ]
    return np.array([table["mean"] for table in tables])


@pytest.fixture
def delivered():
    """The forecast of a finished study."""
    WIDE[:150].to_csv("first.csv")
    mean = compare(150).winner.forecast()["mean"].to_numpy()
    assert mean == pytest.approx(VALUES[150:155].T.ravel(), rel=0.05)
    return np.tile(mean, (5, 1))


def test_an_interrupted_refresh_leaves_the_last_finished_winner(delivered):
    interrupted(Persistence, "predict", 170)
    assert len(list(Path("study").glob("zero-*"))) == 2
    np.testing.assert_allclose(deliveries(), delivered)
    compare(170)
    assert forecastlab.load("study").forecast.ds.min() == WIDE.index[170]


@pytest.mark.long
def test_a_forced_repeat_that_is_stopped_before_its_refit_leaves_the_refitted_winner(delivered):
    interrupted(conclusion, "_refit_winner", 150, "force=true")
    np.testing.assert_allclose(deliveries(), delivered)
    compare(150)
    np.testing.assert_allclose(deliveries(), delivered)
    assert not list(Path("study").glob(".delivered-*"))


def test_a_study_that_never_finished_says_so():
    interrupted(Persistence, "predict", 150)
    for use in (
        lambda: forecastlab.load("study"),
        lambda: predict(["run=study", "out=ahead"]),
        lambda: export(Path("study"), Path("backtest.csv")),
        lambda: score_folder(Path("study"), {"path": "later.csv"}),
    ):
        with pytest.raises(UserError, match="unfinished"):
            use()
    assert "unfinished" in report_tables(Path("study")).text() and not Path("study/report/forecast.csv").exists()


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("version", [2, 3])
def test_an_interrupted_refresh_leaves_the_winner_of_an_earlier_release(version):
    shutil.copytree(STORED / f"format{version}" / "study", "study")
    before = forecastlab.load("study").forecast
    interrupted(Persistence, "predict", 150)
    pd.testing.assert_frame_equal(forecastlab.load("study").forecast, before)
    compare(150)
    assert forecastlab.load("study").forecast.ds.min() == WIDE.index[150]


def test_a_comparison_that_an_earlier_release_left_unfinished_has_no_winner():
    study = shutil.copytree(STORED / "format3" / "study", Path("study"))
    first, *others = (study / name for name in json.loads((study / "study.json").read_text())["runs"])
    for folder in others:
        shutil.rmtree(folder)
    (first / "result.json").write_text(json.dumps(json.loads((first / "result.json").read_text()) | {"refit": False}))
    with pytest.raises(UserError, match="unfinished"):
        forecastlab.load(study)


@pytest.mark.long
@pytest.mark.slow
def test_once_the_winner_is_deleted_aggregating_chooses_another(delivered):
    shutil.rmtree(next(Path("study").glob("ensemble-*")))
    with pytest.raises(UserError, match="is gone"):
        forecastlab.load("study")
    aggregate([Path("study")])
    assert forecastlab.load("study").model == pd.read_csv("study/report/leaderboard.csv").model[0] == "seasonal_mean"


@pytest.mark.long
def test_a_prediction_within_the_study_counts_until_the_study_is_fitted_again(delivered):
    def first_days():
        export(Path("study"), Path("plan.xlsx"))
        scored = score_folder(Path("study"), {"path": "later.csv"}).rows
        return {pd.read_excel("plan.xlsx", "forecast", engine="calamine").ds.min(), scored.ds.min()}

    WIDE[:160].to_csv("newer.csv")
    predict(["run=study", "data.path=newer.csv", "out=study"])
    assert first_days() == {WIDE.index[160]}
    compare(180)
    assert first_days() == {WIDE.index[180]}


@pytest.mark.long
@pytest.mark.slow
def test_two_comparisons_at_once_each_name_their_own_forecast():
    def named(study):
        (line,) = (line for line in publish(study).text.splitlines() if line.startswith("Forecast: "))
        return line.removeprefix("Forecast: ")

    with FolderStore(Path("study")).in_use():  # the second is at work
        first = named(compare(150))
    second = named(compare(150, frame=10 * WIDE))
    assert second == "study/report/forecast.csv"
    assert pd.read_csv(second)["mean"].tolist() == pytest.approx(10 * pd.read_csv(first)["mean"])


@pytest.mark.long
@pytest.mark.slow
def test_a_comparison_that_another_has_overtaken_leaves_that_ones_report():
    first, second = compare(150), compare(170)
    publish(second)
    assert pd.read_csv(publish(first).folder / "forecast.csv").ds[0] == str(WIDE.index[150].date())
    assert pd.read_csv("study/report/forecast.csv").ds[0] == str(WIDE.index[170].date())


def change_a_digit(file):
    lines = file.read_text().splitlines(keepends=True)
    name, day, rest = lines[1].split(",", 2)
    file.write_text("".join([lines[0], f"{name},{day},9{rest[1:]}", *lines[2:]]))
    return file.read_text()


def test_an_edit_to_the_winners_table_is_not_taken_for_the_models(delivered):
    (file,) = Path("study").glob("ensemble-*/forecast.csv")
    edited = change_a_digit(file)
    np.testing.assert_allclose(deliveries(), delivered)
    assert file.read_text() == edited


def test_an_edit_to_a_predictions_table_is_not_scored(delivered):
    predict(["run=study", "out=ahead"])
    change_a_digit(Path("ahead/forecast.csv"))
    np.testing.assert_allclose(score_folder(Path("ahead"), {"path": "later.csv"}).rows["mean"], delivered[0])


def test_an_edit_to_the_only_copy_of_an_earlier_releases_table_is_named():
    run = shutil.copytree(next(STORED.glob("format3/study/ensemble-*")), Path("run"))
    change_a_digit(run / "forecast.csv")
    with pytest.raises(UserError, match=r"forecast\.csv .* edited"):
        forecastlab.load(run)


@pytest.mark.long
def test_an_export_that_was_edited_is_kept_and_an_untouched_one_replaced(delivered):
    file = Path("backtest.csv")
    export(Path("study"), file)
    compare(170)
    export(Path("study"), file)
    assert not list(Path().glob("*.kept-*"))
    file.write_text(edited := file.read_text().replace("validation", "mine", 1))
    export(Path("study"), file)
    assert Path("backtest.kept-1.csv").read_text() == edited != file.read_text()


def test_a_run_gains_a_table_without_a_change_to_its_other_files():
    def identities():
        files = (*run.folder.glob("*.safetensors"), *run.folder.glob("model/*.json"), run.folder / "result.json")
        return [(file.stat().st_ino, file.stat().st_mtime_ns) for file in files]

    WIDE.to_csv("sales.csv")
    run = single_run("model=seasonal_mean", *KEYS)
    before = identities()
    single_run("model=seasonal_mean", *KEYS, "task.cumulative=true")
    assert identities() == before and (run.folder / "cumulative.csv").exists()
    assert forecastlab.load(run.folder).cumulative["mean"][4] == pytest.approx(run.forecast()["mean"][:5].sum())


@pytest.mark.parametrize("rows", [30, 90])
@pytest.mark.parametrize("own_run", [False, True], ids=["of a study", "model=ensemble"])
def test_an_ensemble_forecasts_from_recent_rows_alone(rows, own_run):
    if own_run:
        result = forecastlab.run(WIDE[:150], "ensemble", horizon=5, settings={"task.rolling": True})
    else:
        result = forecastlab.compare(WIDE[:150], horizon=5, models=["persistence", "seasonal_mean"]).winner
    made = result.predict(WIDE[170 - rows : 170])
    assert made["mean"].tolist() == pytest.approx(VALUES[170:175].T.ravel(), rel=0.05)


@pytest.mark.long
def test_a_single_run_on_another_task_leaves_the_comparisons_winner(delivered):
    single_run("model=zero", *KEYS)
    np.testing.assert_allclose(deliveries(), delivered)


def test_a_refit_by_a_command_that_was_stopped_is_not_delivered():
    WIDE.add(np.arange(len(WIDE)), axis=0)[:150].to_csv("sales.csv")
    before = sweep("model=zero,train_mean", *KEYS)[0].winner.forecast()["mean"].tolist()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(FolderStore, "finish", lambda *_: 1 / 0)
        sweep("model=zero,train_mean", *KEYS, "refit=true")
    assert forecastlab.load("study").forecast["mean"].tolist() == before
    assert report_tables(Path("study")).study.delivered.forecast()["mean"].tolist() == before
    sweep("model=zero,train_mean", *KEYS, "refit=true")
    assert forecastlab.load("study").forecast["mean"][0] > before[0]


@pytest.mark.long
def test_a_file_saved_beside_a_replaced_winner_is_kept(delivered):
    interrupted(conclusion, "_refit_winner", 150, "force=true")
    (forecastlab.load("study").folder / "notes.txt").write_text("mine")
    compare(150)
    assert (forecastlab.load("study").folder / "notes.txt").read_text() == "mine"


def test_a_winner_that_was_chosen_after_a_failure_says_so(monkeypatch):
    monkeypatch.setattr(Persistence, "predict", lambda *_: 1 / 0)
    compare(150)
    with pytest.warns(UserWarning, match="chosen without persistence"):
        forecastlab.load("study")
