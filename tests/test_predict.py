"""A saved run on newer data. The expected forecasts are worked out from the files by hand."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab.cli.predict import predict
from forecastlab.data.outlook.forecast_table import as_typed
from forecastlab.errors import UserError
from forecastlab.models.local.baselines import Persistence
from tests.helpers import single_run

DAYS = pd.date_range("2024-01-01", periods=140)
WIDE = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (140, 3)).round(2), DAYS, ["001", "NA", "=1+1"])


def long(wide):
    return wide.rename_axis(index="ds", columns="unique_id").stack().rename("y").reset_index()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(table, *arguments):
    table.to_csv("old.csv", index=False)
    return single_run("data=table", "data.path=old.csv", "task.horizon=3", "out=study", *arguments).folder


def predicted(folder, table, *arguments):
    table.to_csv("newer.csv", index=False)
    predict([f"run={folder}", "data.path=newer.csv", "out=ahead", *arguments])
    return read("ahead")


def read(folder):
    return as_typed(pd.read_csv(f"{folder}/forecast.csv", dtype={"unique_id": str}, keep_default_na=False))


def means(table):
    return table.groupby("unique_id")["mean"].agg(list).to_dict()


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("refit", [False, True])
def test_a_copied_run_forecasts_in_phase_from_what_it_learnt(tmp_path, refit):
    folder = shutil.move(trained(long(WIDE[:100]), "model=seasonal_mean", f"refit={refit}"), "copied")
    shutil.rmtree("study")
    (tmp_path / "old.csv").unlink()
    (tmp_path / "copied" / "forecast.csv").write_text("saved again by a spreadsheet")
    made = predicted(folder, long(WIDE[111:]).sample(frac=1, random_state=0))
    learnt = WIDE[: 100 if refit else 70]
    expected = learnt.groupby(learnt.index.day_of_week).mean().loc[[0, 1, 2]]
    assert means(made) == {name: pytest.approx(list(values)) for name, values in expected.items()}
    assert list(made.ds.unique()) == ["2024-05-20", "2024-05-21", "2024-05-22"]
    assert ((made["q0.1"] < made["mean"]) & (made["mean"] < made["q0.9"])).all()


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    "model", [["model=ensemble", "refit=true"], ["model=lstm", "model.hidden=4", "trainer.epochs=1"]]
)
def test_on_the_runs_own_data_it_gives_the_runs_forecast(model):
    folder = trained(long(WIDE), *model)
    pd.testing.assert_frame_equal(predicted(folder, long(WIDE)), read(folder))
    pd.testing.assert_frame_equal(predicted(folder, long(WIDE.iloc[37:, ::-1])), read(folder))


def test_new_absent_and_ended_series_are_named(capsys):
    folder = trained(long(WIDE[:100]), "model=train_mean")
    newer = WIDE.rename(columns={"NA": "fresh"})
    newer.loc[DAYS[110] :, "001"] = np.nan
    made = means(predicted(folder, long(newer)))
    assert made == {
        "=1+1": pytest.approx([WIDE["=1+1"][:70].mean()] * 3),
        "fresh": pytest.approx([WIDE["NA"].mean()] * 3),
    }
    said = capsys.readouterr().out
    assert "(fresh) are new" in said and "(001) have ended" in said and "(NA) are not in the newer data" in said


def test_a_pretrained_model_forecasts_new_series_itself(monkeypatch, capsys):
    monkeypatch.setattr(Persistence, "traits", replace(Persistence.traits, pretrained=True, new_series="as it is"))
    made = means(predicted(trained(long(WIDE[:100]), "model=persistence"), long(WIDE.assign(fresh=WIDE["NA"] + 1))))
    assert made["fresh"] == pytest.approx([WIDE["NA"].iloc[-1] + 1] * 3)
    assert "WARNING" not in capsys.readouterr().out


def test_only_a_series_that_was_never_negative_is_clipped():
    old = WIDE[:100].copy()
    old.iloc[0, 0] = -1
    newer = WIDE[100:] * 0
    lowest = predicted(trained(long(old), "model=persistence"), long(newer)).groupby("unique_id")["q0.1"].min()
    assert lowest["001"] < 0 == lowest["NA"]


def test_known_future_columns_need_a_fresh_future_file():
    table = long(WIDE).assign(price=np.random.default_rng(1).random(420))
    table[300:309].drop(columns="y").to_csv("future.csv", index=False)
    folder = trained(table[:300], "model=persistence", "data.future=[price]", "data.future_path=future.csv")
    with pytest.raises(UserError, match=r"data\.future_path"):
        predicted(folder, table[:360])
    table[360:369].drop(columns="y").to_csv("future.csv", index=False)
    assert means(predicted(folder, table[:360], "data.future_path=future.csv"))["NA"] == [WIDE["NA"].iloc[119]] * 3


def test_a_model_of_a_named_data_set_reads_a_table():
    folder = single_run("model=persistence", "data.stops=2", "data.days=20", "out=study").folder
    hours = pd.date_range("2024-06-01", periods=30, freq="h")
    made = predicted(folder, pd.DataFrame({"time": hours, "stop01": np.arange(30), "stop00": 7}))
    assert means(made) == {"stop00": [7], "stop01": [29]}


@pytest.mark.long
def test_a_studys_folder_stands_for_its_winner(capsys):
    trained(long(WIDE[:100]), "model=zero")
    best = trained(long(WIDE[:100]), "model=train_mean")
    pd.testing.assert_frame_equal(predicted("study", long(WIDE)), predicted(best, long(WIDE)))
    assert "Forecast by train_mean" in capsys.readouterr().out


def test_mistakes_are_named_and_overwrite_nothing():
    folder = trained(long(WIDE), "model=persistence")
    before = (folder / "forecast.csv").read_bytes()
    for arguments, message in [
        ([f"run={folder}"], "out is not set"),
        (["out=ahead"], "run is not set"),
        (["run=nowhere", "out=ahead"], "not a run folder"),
        ([f"run={folder}", f"out={folder}"], "would be lost"),
        ([f"run={folder}", "out=old.csv"], "is a file"),
        ([f"run={folder}", "out=ahead", "task.horizon=9"], "fixes the model and the task"),
        ([f"run={folder}", "out=ahead", "data.pth=x.csv"], "Did you mean data.path"),
        ([f"run={folder}", "out=ahead", "data.edges=x.csv"], "keeps the graph"),
    ]:
        with pytest.raises(UserError, match=message):
            predict(arguments)
    with pytest.raises(UserError, match="frequency"):
        predicted(folder, long(WIDE[::7]))
    assert (folder / "forecast.csv").read_bytes() == before


def test_a_damaged_newer_or_tampered_run_is_refused(tmp_path):
    folder = trained(long(WIDE), "model=train_mean")
    cut, newer, tampered = (shutil.copytree(folder, tmp_path / name) for name in ("cut", "newer", "tampered"))
    (cut / "model" / "state.safetensors").write_bytes(b"")
    result = json.loads((folder / "result.json").read_text())
    (newer / "result.json").write_text(json.dumps(result | {"format_version": 99}))
    (tampered / "result.json").write_text(json.dumps(result | {"files": {}}))
    config = (folder / "config.yaml").read_text()
    (tampered / "config.yaml").write_text(config.replace("_target_: train_mean", "_target_: builtins.dict"))
    for copy, message in ((cut, "damaged"), (newer, "Upgrade forecastlab"), (tampered, "is not a Model")):
        with pytest.raises(UserError, match=message):
            predicted(copy, long(WIDE))


@pytest.mark.long
def test_the_command_draws_its_forecast_and_needs_no_tinygrad_for_a_baseline(tmp_path):
    folder = trained(long(WIDE), "model=seasonal_naive")
    command = [sys.executable, "-X", "importtime", "-m", "forecastlab.predict", f"run={folder}", "out=ahead"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "forecastlab.core.predict" in done.stderr and "tinygrad" not in done.stderr
    assert (tmp_path / "ahead" / "forecast.png").stat().st_size
    pd.testing.assert_frame_equal(read("ahead"), read(folder))


@pytest.fixture
def winner():
    """The run of train_mean, in a study where it beats zero."""
    trained(long(WIDE[:100]), "model=zero")
    return trained(long(WIDE[:100]), "model=train_mean")


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("name", ["model/state.safetensors", "config.yaml"])
def test_a_damaged_winner_stops_the_forecast(winner, name):
    (winner / name).write_bytes(b"")
    with pytest.raises(UserError, match=f"{winner.name}/{name} is damaged"):
        predicted("study", long(WIDE))
    with pytest.raises(UserError, match="is damaged"):
        forecastlab.load("study")


def test_a_winner_whose_table_was_saved_again_still_forecasts(winner, capsys):
    (winner / "forecast.csv").write_text("saved again by a spreadsheet")
    predicted("study", long(WIDE))
    assert "Forecast by train_mean" in capsys.readouterr().out


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("record", [None, "{", '{"format_version": 99}', '{"format_version": 2}'])
def test_no_other_run_forecasts_in_place_of_a_winner_without_a_readable_record(winner, record):
    (winner / "result.json").unlink()
    if record:
        (winner / "result.json").write_text(record)
    with pytest.raises(UserError, match=winner.name):
        predicted("study", long(WIDE))
    with pytest.raises(UserError, match=winner.name):
        forecastlab.load("study")
