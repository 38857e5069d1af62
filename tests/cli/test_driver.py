import json
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import sweep

pytestmark = pytest.mark.slow
SEEDS = ("model=faulty", "seed=0,1,2")


def contents(folder="study"):
    return {path: path.read_bytes() for path in Path(folder).glob("faulty*/**/*") if path.is_file()}


def test_a_sweep_ends_in_a_leaderboard_and_runs_a_baseline_once(cli, results):
    answer = cli("-m", "model=persistence,faulty", "seed=0,1")
    board = pd.read_csv("study/report/leaderboard.csv").set_index("model")
    assert answer.status == 0 and board.seeds.to_dict() == {"persistence": 1, "faulty": 2}
    assert len(results()) == 3 and answer.out.count("Data: 6 series") == 1 and "[3/3]" in answer.out


@pytest.mark.long
def test_a_single_run_prints_its_scores_and_files(cli, results):
    answer = cli("model=persistence")
    (result,), (folder,) = results(), Path("study").glob("persistence-*")
    assert f"{result['metrics']['test']['rmse']:.6f}" in answer.out and str(folder / "forecast.csv") in answer.out
    assert not Path("study/report").exists()


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("fault", "cause"), [("raise", "out of order"), ("unsuitable", "crystal ball")])
def test_a_single_run_that_does_not_finish_says_why(cli, fault, cause):
    answer = cli("model=faulty", f"model.fault={fault}")
    assert answer.status == 1 and cause in answer.err and len(answer.err.splitlines()) == 2


@pytest.mark.long
def test_only_what_is_missing_runs_again(grid, studies, fits, caplog):
    grid("model=faulty", "seed=0,1")
    before = contents()
    grid(*SEEDS)
    assert [seed for _, seed, _ in fits()] == ["0", "1", "2"] and before.items() <= contents().items()
    assert "2 runs finished earlier" in caplog.text and len(studies()["study"]["runs"]) == 3
    grid(*SEEDS, "force=true")
    assert len(fits()) == 6


@pytest.mark.long
def test_refit_adds_to_finished_runs_once(grid, fits, results):
    for refit in ("false", "true", "true"):
        grid("model=faulty", f"refit={refit}")
    assert len(fits()) == 2 and results()[0]["refit"]


@pytest.mark.long
def test_failed_jobs_are_recorded_spare_the_others_and_are_tried_again(cli, studies, results, fits):
    arguments = ("-m", "model=faulty", "model.fault=raise,exit,none")
    answer = cli(*arguments)
    errors = {result["settings"]["model"]["fault"]: result["error"] for result in results()}
    assert errors == {"raise": "RuntimeError: out of order", "exit": "The model called sys.exit.", "none": None}
    assert answer.status == 1 and "2 of 3 runs failed" in answer.err and len(studies()) == 1
    assert "Traceback" not in answer.err and any(b"Traceback" in text for text in contents().values())
    Path("mended").touch()
    assert cli(*arguments).status == 0 and [fault for fault, *_ in fits()[3:]] == ["raise", "exit"]


@pytest.mark.long
def test_an_unsuitable_model_is_no_failure_unless_nothing_else_runs(cli, results):
    answer = cli("-m", "model=faulty", "model.fault=unsuitable,none", "seed=0,1")
    assert answer.status == 0 and answer.out.count("Skipped faulty: It needs a crystal ball") == 1
    assert sorted(result["status"] for result in results()) == ["finished", "finished", "skipped", "skipped"]
    assert cli("-m", "model=faulty", "model.fault=unsuitable").status == 1


@pytest.mark.long
def test_a_failed_repeat_keeps_the_finished_run(cli):
    Path("mended").touch()
    cli("model=faulty", "model.fault=raise")
    before = contents()
    Path("mended").unlink()
    answer = cli("-m", "model=faulty", "model.fault=raise", "force=true")
    assert answer.status == 1 and "is kept" in answer.err and contents() == before


def test_each_data_set_gets_its_own_study(studies):
    for name in ("north", "south"):
        rows = [[row % 5, row % (3 + len(name))] for row in range(60)]
        Path(f"{name}.json").write_text(json.dumps({"edges": [[0, 1]], "node_ids": {"a": 0, "b": 1}, "FX": rows}))
    sweep("model=zero", "data=pygt", "data.path=north.json,south.json")
    assert list(studies()) == ["outputs/north", "outputs/south"]


def test_ctrl_c_says_how_to_resume(cli, studies, results):
    answer = cli("-m", "model=faulty", "model.fault=none,interrupt")
    assert answer.status == 130 and "model.fault=none,interrupt" in answer.err.partition("To resume")[2]
    assert [result["status"] for result in results()] == ["finished"] and not studies()


def test_a_full_disk_stops_the_sweep_and_records_no_failure(cli, results, fits):
    answer = cli("-m", "model=faulty", "model.fault=disk,none")
    assert answer.status == 1 and "No space left" in answer.err and len(fits()) == 1 and not results()


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("room", [100, 3_000, 20_000])  # the log, the forecasts or the loss sums no longer fit
def test_a_write_that_fails_damages_no_finished_run(cli, room):
    cli("model=faulty")
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        answer = cli("model=faulty", "force=true")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert answer.status == 1 and "Free some space" in answer.err and len(answer.err.splitlines()) == 2
    assert contents() == before


def test_an_output_folder_that_cannot_be_made_is_named(cli):
    Path("study").touch()
    answer = cli("model=zero")
    assert answer.status == 1 and "study" in answer.err and "set out" in answer.err


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("pattern", ["faulty-seed1*/result.json", "faulty-seed1*/losses.safetensors"])
def test_a_truncated_run_is_named_and_repeated(grid, fits, results, pattern, caplog):
    grid(*SEEDS)
    scores, (file,) = [result["metrics"] for result in results()], Path("study").glob(pattern)
    file.write_bytes(file.read_bytes()[:200])
    grid(*SEEDS)
    assert f"{file} is damaged" in caplog.text and [seed for _, seed, _ in fits()[3:]] == ["1"]
    assert [result["metrics"] for result in results()] == scores


def test_truncated_data_is_mended_though_no_run_is_due(grid):
    grid(*SEEDS)
    (file,) = Path("study/data").glob("*.safetensors")
    whole = file.read_bytes()
    file.write_bytes(whole[:-9])
    assert not grid(*SEEDS).failed and file.read_bytes() == whole


@pytest.mark.long
def test_a_run_of_a_newer_format_is_never_replaced(cli):
    cli("model=faulty")
    (file,) = Path("study").glob("*/result.json")
    file.write_text('{"format_version": 99}')
    answer = cli("-m", *SEEDS, "force=true")
    assert answer.status == 1 and "Upgrade" in answer.err and file.read_text() == '{"format_version": 99}'
    assert len(pd.read_csv("study/report/seeds.csv")) == 2


@pytest.mark.long
def test_two_sweeps_in_one_folder_repeat_nothing(command, fits):
    config_dir, arguments = command[4], [*command[5:], "model=faulty", "seed=range(6)"]
    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(lambda _: sweep(*arguments, config_dir=config_dir), range(2)))
    assert sorted(seed for _, seed, _ in fits()) == list("012345")
    assert [run.status for (study,) in both for run in study.runs.values()] == ["finished"] * 12


@pytest.mark.long
def test_help_imports_no_numerical_library_and_a_baseline_no_tinygrad():
    script = """
import sys
from forecastlab.cli.main import command
command(["--help"])
assert not {"numpy", "pandas", "tinygrad"} & set(sys.modules)
assert command(["model=seasonal_naive", "data.stops=6", "data.days=10"]) == 0
assert "tinygrad" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert len(list(Path("outputs/transit").glob("*/forecast.csv"))) == 1
