"""No command removes or overwrites a file that forecastlab did not write."""

import json
import os
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest

from forecastlab.cli.main import command
from forecastlab.cli.predict import predict
from forecastlab.errors import UserError
from forecastlab.support.output_folder import MANIFEST, OutputFolder
from forecastlab.workflows.aggregate import aggregate
from forecastlab.workflows.export import export

pytestmark = pytest.mark.slow

FAMILIES = Path(__file__).parent / "stored" / "format1" / "families"
SMALL = ["data.stops=3", "data.days=10", "out=.", "study.pictures=false"]
SWEEP = ["-m", "model=persistence,seasonal_naive", *SMALL]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plant(*names):
    """Files of the user's. Returns a function that says whether they are all still as they were."""
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"my own {name}")
    return lambda: all(Path(name).read_text() == f"my own {name}" for name in names)


def test_a_thesis_in_the_report_folder_and_notes_beside_the_report_stay():
    thesis = plant("report/thesis.tex", "report/figures/plot.png", "report/seeds/old.csv", "data/sales.csv")
    assert command(SWEEP) == 0
    notes = plant("report/notes.md", "report/figures/mine.png")
    aggregate([Path()])
    assert command([*SWEEP, "force=true"]) == 0
    assert thesis() and notes() and len(pd.read_csv("report/leaderboard.csv")) == 2


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("name", ["report/report.html", "report/forecast.csv", "report", "study.json"])
def test_a_file_in_the_place_of_ours_stops_the_command_before_any_run(name):
    intact = plant(name)
    with pytest.raises(UserError, match=f"{name} would be lost"):
        command(SWEEP)
    assert intact() and not list(Path().glob("*/result.json"))


@pytest.mark.parametrize("text", ['{"subjects": 12}', '{"format_version": 1, "title": "mine"}', "{}"])
def test_another_programs_study_json_stays(text):
    Path("study.json").write_text(text)
    with pytest.raises(UserError, match="did not write it"):
        command(["model=zero", *SMALL])
    assert Path("study.json").read_text() == text


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("kept", [0, 5, 30, 100])
def test_our_own_study_json_is_written_again_if_it_was_cut_short(kept):
    command(["model=zero", *SMALL])
    Path("study.json").write_bytes(Path("study.json").read_bytes()[:kept])
    assert command(["model=zero", *SMALL]) == 0 and json.loads(Path("study.json").read_text())["runs"]


@pytest.mark.long
def test_a_rarer_table_of_the_users_is_named_and_the_runs_are_kept():
    intact = plant("report/steps.csv")
    with pytest.raises(UserError, match=r"steps\.csv would be lost"):
        command(SWEEP)
    assert intact() and len(list(Path().glob("*/result.json"))) == 2


@pytest.mark.long
def test_our_stale_files_go_and_an_edited_one_is_kept_beside_the_new(caplog):
    command(SWEEP)
    Path("report/leaderboard.csv").write_text("with my remarks")
    assert Path("report/comparisons.md").exists()
    shutil.rmtree(next(Path().glob("persistence-*")))
    aggregate([Path()])
    assert Path("report/leaderboard.kept-1.csv").read_text() == "with my remarks" and "kept-1" in caplog.text
    assert len(pd.read_csv("report/leaderboard.csv")) == 1 and not Path("report/comparisons.md").exists()


@pytest.mark.long
def test_a_report_of_the_first_release_is_replaced_but_not_what_lies_beside_it():
    study = shutil.copytree(FAMILIES / "study", Path("study"))
    intact = plant("study/report/notes.md", "study/report/promotion.md", "study/report/figures/mine.png")
    shutil.copy(study / "report/figures/radar.png", study / "report/figures/radar for the talk.png")
    aggregate([study])
    assert intact() and "Forecast report" in (study / "report/report.html").read_text()
    assert (study / "report/figures/radar for the talk.png").exists()


def test_a_kill_while_the_files_move_leaves_none_that_looks_foreign(monkeypatch):
    def publish(text):
        Path("new").mkdir(exist_ok=True)
        for name in "ab":
            Path("new", name).write_text(text)
        OutputFolder(Path("home")).publish(Path("new"))

    def move_one_and_die(source, target):
        Path(source).replace(target)
        raise KeyboardInterrupt

    publish("first")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", move_one_and_die)
        publish("second")
    publish("third")
    assert {path.name: path.read_text() for path in Path("home").glob("?")} == {"a": "third", "b": "third"}
    assert len(list(Path("home").iterdir())) == 3


@pytest.mark.long
def test_a_manifest_cannot_name_a_file_outside_its_folder():
    command(SWEEP)
    listed = json.loads(Path("report", MANIFEST).read_text())
    shutil.copy("report/seeds.csv", "mine.csv")
    Path("report", MANIFEST).write_text(json.dumps(listed | {"../mine.csv": listed["seeds.csv"]}))
    aggregate([Path()])
    assert Path("mine.csv").exists()


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("again", ["force=true", "refit=true", "seed=0"])
def test_notes_in_a_runs_folder_outlive_a_repeat_a_refit_and_a_repair(again):
    command(["model=train_mean", *SMALL])
    (run,) = Path().glob("train_mean-*")
    intact = plant(run / "notes.txt", run / "model" / "why.md", run / "plots" / "a.png")
    if again == "seed=0":
        (run / "losses.safetensors").write_bytes(b"")
    assert command(["model=train_mean", *SMALL, again]) == 0
    assert intact() and not list(Path().glob(".old-*"))
    assert "notes.txt" not in json.loads((run / "result.json").read_text())["files"]


@pytest.mark.long
def test_a_runs_forecast_that_the_user_edited_is_kept_when_the_run_is_repaired():
    command(["model=train_mean", *SMALL])
    (run,) = Path().glob("train_mean-*")
    (run / "forecast.csv").write_text("my overrides")
    command(["model=train_mean", *SMALL])
    assert (run / "forecast.kept-1.csv").read_text() == "my overrides" and len(pd.read_csv(run / "forecast.csv"))


def test_predict_replaces_its_own_forecast_only():
    files = [f"data.path={FAMILIES / 'newer.csv'}", f"data.future_path={FAMILIES / 'newer_future.csv'}"]
    arguments = [f"run={next(FAMILIES.glob('study/zero-*'))}", *files]
    for name in ("forecast.csv", "forecast.png"):
        intact = plant(f"{name}s/{name}")
        with pytest.raises(UserError, match="did not write it"):
            predict([*arguments, f"out={name}s"])
        assert intact()

    intact = plant("ahead/notes.txt")
    shutil.copy(FAMILIES / "predicted/study.csv", "ahead/forecast.csv")  # as the first release left them
    shutil.copy(FAMILIES / "ahead.png", "ahead/forecast.png")
    for _ in range(2):
        predict([*arguments, "out=ahead"])
    assert intact() and not pd.read_csv("ahead/forecast.csv")["mean"].any()
    ours = {"forecast.csv", "forecast.png", "forecast.html", "effects.csv"}
    assert {path.name for path in Path("ahead").glob("[!.]*")} == {"notes.txt", *ours}


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.parquet"])
def test_an_export_replaces_an_earlier_export_only(name):
    run = next(FAMILIES.glob("study/zero-*"))
    assert export(run, Path(name)) == export(run, Path(name))
    intact = plant(name)
    with pytest.raises(UserError, match="did not write it"):
        export(run, Path(name))
    assert intact()


def test_an_export_with_a_column_of_the_users_is_theirs():
    run = next(FAMILIES.glob("study/zero-*"))
    export(run, Path("a.csv"))
    pd.read_csv("a.csv").assign(MyModel=1).to_csv("a.csv", index=False)
    with pytest.raises(UserError, match="did not write it"):
        export(run, Path("a.csv"))


def test_a_table_that_a_run_scores_as_external_is_the_users():
    study = shutil.copytree(FAMILIES / "study", Path("study"))
    run = next(study.glob("zero-*"))
    export(run, Path("theirs.csv"))  # the stored external run names this file
    with pytest.raises(UserError, match="did not write it"):
        export(run, Path("theirs.csv"))


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("name", ["forecast.csv", "forecast.png", "log.txt"])
def test_an_edit_that_keeps_the_size_of_a_runs_file_is_kept(name):
    command(["model=train_mean", *SMALL])
    (file,) = Path().glob(f"train_mean-*/{name}")
    edited = file.read_bytes()[:-2] + b"77"
    file.write_bytes(edited)
    command(["model=train_mean", *SMALL, "force=true"])
    assert [kept.read_bytes() for kept in file.parent.glob("*.kept-*")] == [edited]


@pytest.mark.long
def test_a_later_edit_to_a_report_of_the_first_release_is_kept_also_without_its_page():
    study = shutil.copytree(FAMILIES / "study", Path("study"), copy_function=shutil.copy)
    (study / "report/report.html").unlink()
    table = study / "report/leaderboard.md"
    table.write_text(table.read_text() + "my note")
    os.utime(table, (time.time() + 60,) * 2)
    aggregate([study])
    assert [kept.read_text()[-7:] for kept in study.glob("report/*.kept-*")] == ["my note"]


@pytest.mark.long
def test_another_programs_result_json_is_no_run(capsys):
    plant("result.json", "other/result.json")
    command(SWEEP)
    assert not Path("report/left_out.csv").exists()
    predict(["run=.", "out=ahead"])
    assert "WARNING" not in capsys.readouterr().out
