"""The habits that a user of Hydra brings."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import hydra
import pytest
import yaml
from hydra.core.global_hydra import GlobalHydra
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.cli.arguments import several_values, value_of
from forecastlab.cli.config import Composer
from forecastlab.support.conf import ROOT

pytestmark = pytest.mark.slow
TINY = ("data.stops=6", "data.days=10")
CALLBACK = "hydra:\n  callbacks:\n    noting:\n      _target_: noting.Noting\n"


def preset(text):
    Path("sweeps").mkdir(exist_ok=True)
    Path("sweeps/mine.yaml").write_text(f"# @package _global_\n{text}")
    return "sweep=mine"


def events():
    return [json.loads(line) for line in Path("events.jsonl").read_text().splitlines()]


def test_a_callback_in_a_file_sees_a_runs_validation_score(cli, results):
    assert cli(preset(CALLBACK), "model=faulty", "task.metric=mae").status == 0
    assert [each["event"] for each in events()] == ["run_start", "job_end", "run_end"]
    assert events()[1]["score"] == results()[0]["metrics"]["validation"]["mae"]
    assert events()[1]["folder"] == str(Path("study").resolve())


def test_a_callback_sees_a_single_run_fail(cli):
    answer = cli(preset(CALLBACK), "model=faulty", "model.fault=raise")
    assert answer.status == 1 and len(answer.err.splitlines()) == 2
    assert [each["event"] for each in events()] == ["run_start", "job_end", "run_end"] and events()[1]["score"] is None


@pytest.mark.long
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_callback_sees_each_job_of_a_sweep_once(cli, results, jobs):
    sweep = (preset(CALLBACK), "-m", "model=zero,faulty", "model.fault=none,raise", "seed=0,1", f"jobs={jobs}")
    assert cli(*sweep).status == 1
    first, *ended, last = events()
    assert (first["event"], last["event"], len(ended)) == ("multirun_start", "multirun_end", 5)
    stored = {(run["model"], run["seed"], run["metrics"].get("validation", {}).get("rmse")) for run in results()}
    assert {(each["model"], each["seed"], each["score"]) for each in ended} == stored
    assert all(("model.fault=raise" in each["overrides"]) == (each["score"] is None) for each in ended)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("in_file", "arguments", "folder"),
    [
        ("hydra: {run: {dir: filed}}", "", "filed"),
        ("hydra: {run: {dir: filed}, sweep: {dir: swept}}", "-m", "swept"),
        ("hydra: {run: {dir: filed}}", "-m", "filed"),
        ("hydra: {run: {dir: filed}}", "out=typed", "typed"),
        ("out: filed", "hydra.run.dir=typed", "typed"),
        ("seed: 4", "-m hydra.sweep.dir=seed${seed}/${hydra.job.name}", "seed4/forecastlab"),
        ("seed: 4", "out=by-${hydra:runtime.choices.model}", "by-zero"),
    ],
)
def test_hydras_folders_mean_out(cli, results, in_file, arguments, folder):
    assert cli(preset(in_file), "model=zero", *TINY, *arguments.split(), small=False).status == 0
    assert len(results(folder)) == 1 and {path.name for path in Path().iterdir()} == {"sweeps", Path(folder).parts[0]}


@pytest.mark.long
def test_each_job_of_a_sweep_reads_its_own_hydra_node(cli, results):
    cli("-m", "model=zero,persistence", "out=by-${hydra:runtime.choices.model}")
    assert [run["model"] for name in ("zero", "persistence") for run in results(f"by-{name}")] == [
        "zero",
        "persistence",
    ]


@pytest.mark.long
def test_all_jobs_share_one_time_in_their_folders_name(cli, studies):
    cli("-m", "model=zero,persistence", *TINY, "hydra.sweep.dir=at-${now:%f}", small=False)
    assert [len(study["runs"]) for study in studies().values()] == [2]


@pytest.mark.long
def test_a_hydra_key_that_is_not_used_is_named(cli, results):
    answer = cli(preset("hydra: {job: {chdir: true}, sweep: {subdir: '${hydra.job.num}'}}"), "-m", "model=zero")
    assert "hydra.job.chdir is not used" in answer.out and "hydra.sweep.subdir is not used" in answer.out
    assert len(results()) == 1


@pytest.mark.long
def test_a_sweep_adds_and_sets_keys_that_the_default_model_has_or_lacks(cli, results):
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/bare.yaml").write_text("_target_: ridge\nname: bare\nalpha: 1\n")
    assert cli("-cd", "mine", "-m", "model=glob(bare)", "model.alpha=3", "+model.calendar=false").status == 0
    assert results()[0]["settings"]["model"] == {"_target_": "ridge", "name": "bare", "alpha": 3, "calendar": False}


def test_info_shows_the_files_that_were_chosen(command):
    said = subprocess.run([*command, "model=faulty", "--info"], capture_output=True, text=True, check=True).stdout
    assert "model/faulty" in said and "StudySweeper" in said and not Path("study").exists()


def test_cfg_shows_one_package(cli):
    shown = cli("task.horizon=5", "--cfg", "job", "-p", "task").out
    assert shown.startswith("# @package task\n") and yaml.safe_load(shown)["horizon"] == 5
    assert yaml.safe_load(cli("task.horizon=5", "-c", "job", "-p", "task.horizon").out) == 5
    assert "Did you mean task?" in cli("--cfg", "job", "-p", "taks").err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("model=diffusion_r", "model=diffusion_road"),
        ("sw", "sweep="),
        ("sweep=qu", "sweep=quickstart"),
        ("model=ridge model.al", "model.alpha="),
    ],
)
def test_tab_completion(cli, monkeypatch, line, words):
    monkeypatch.setenv("COMP_LINE", f"forecastlab {line}")
    assert cli("-sc", "query=bash", small=False).out.split() == [words]


def test_the_completion_script_is_for_the_command(cli):
    assert cli("-sc", "install=bash", small=False).out.rstrip().endswith("hydra_bash_completion forecastlab")


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("flag", ["--config-path", "--config-dir"])
def test_a_main_config_of_ones_own(cli, results, flag):
    Path("mine").mkdir()
    Path("mine/trial.yaml").write_text("defaults: [config, _self_, {override model: zero}]\n")
    assert cli(flag, "mine", "--config-name", "trial", *TINY, "out=study", small=False).status == 0
    assert results()[0]["model"] == "zero" and f"{flag} mine --config-name trial" in results()[0]["command"]


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("model", ["model=ensemble", "model=dense trainer.epochs=1 task.rolling=true"])
def test_a_run_is_repeated_from_its_folder(cli, results, model):
    cli(*model.split(), "seed=3")
    (folder,) = Path("study").glob("*-seed3-*")
    assert cli("--config-path", str(folder), "--config-name", "config", "out=again", small=False).status == 0
    assert results("again")[0]["metrics"] == results()[0]["metrics"]
    used = yaml.safe_load((folder / "config.yaml").read_text())
    assert used["task"]["season"] == results()[0]["task"]["season"] == 24
    if "dense" in model:
        recipe = json.loads((folder / "model/state.json").read_text())
        assert f'"lr": {used["optimizer"]["lr"]}' in json.dumps(recipe) and used["model"]["hidden"] == 64
        unset = [key for key, value in used["trainer"].items() if value is None]
        assert unset == ["loss", "schedule", "init_from"]


def test_the_first_releases_config_is_a_main_config(cli):
    shutil.copytree(next((ROOT / "tests/stored/format1").rglob("ridge*/config.yaml")).parent, "old")
    answer = cli("--config-path", "old", "model.alpha=7", "--cfg", "job", small=False)
    assert yaml.safe_load(answer.out)["model"]["alpha"] == 7


@given(st.lists(st.text("aé $!\"'`\\(.", min_size=1).map(lambda text: f"x{text}"), min_size=2, max_size=3))
def test_the_hint_for_a_comma_works_when_pasted(parts):
    name = ",".join(parts)
    hint = several_values(f"data.path={name}").remedy.partition("write ")[2]
    pasted = subprocess.run(f"printf %s {hint}", shell=True, capture_output=True, text=True, check=True).stdout
    assert value_of(pasted) == name


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("sweep", [[], ["-m"], ["sweep=quickstart"]])
def test_a_file_with_a_comma_in_its_name_gets_the_hint(cli, results, sweep):
    Path("Verkäufe, Nord.csv").write_text("y\n" + "".join(f"{row % 7}\n" for row in range(80)))
    arguments = [*sweep, "model=zero", "data=table", "out=study"]
    answer = cli(*arguments, "data.path=Verkäufe, Nord.csv", small=False)
    hint = shlex.split(answer.err.partition("write ")[2])[0]
    assert answer.status == 1 and cli(*arguments, hint, small=False).status == 0 and len(results()) == 1


def test_composing_leaves_another_hydra_application_as_it_was(tmp_path):
    (tmp_path / "config.yaml").write_text("theirs: 1\n")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.2"):
        assert Composer().settings(["model=zero"])["model"]["name"] == "zero"
        assert hydra.compose("config") == {"theirs": 1} and str(hydra.version.getbase()) == "1.2"
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.2"):
        assert GlobalHydra.instance().config_loader().get_group_options("sweep") == []


def test_the_plugins_import_nothing_of_ours_in_other_applications():
    script = """
import sys
from hydra.core.plugins import Plugins
assert "StudySweeper" in [plugin.__name__ for plugin in Plugins.instance().discover()]
assert "forecastlab" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
