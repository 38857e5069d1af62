from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.cli.arguments import quoted, value_of
from forecastlab.cli.command import Command
from forecastlab.cli.config import Composer
from forecastlab.cli.study_folder import study_folder
from forecastlab.errors import UserError
from forecastlab.support.conf import ROOT


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("data.path=données (1).csv", "données (1).csv"),
        ("data.path=~/bob's.csv", "~/bob's.csv"),
        (r"data.path=C:\Users\x y\a.csv", r"C:\Users\x y\a.csv"),
        ("data.path='a,b.csv'", "a,b.csv"),
        ("data.target=Load (MW)", "Load (MW)"),
        ("data.id=[Größe, store]", ["Größe", "store"]),
        ("data.decimal=,", ","),
        ("out=2024_01", "2024_01"),
        ("out=1.10", "1.10"),
        ("out=lr=3", "lr=3"),
        ("optimizer.lr=1e-3", 0.001),
        ("task.lookback=null", None),
    ],
)
def test_a_value_is_read_as_typed(argument, value):
    assert value_of(argument) == value


@given(st.text("ab é日()=#&;~!_-./1", min_size=1).map(lambda text: f"x{text}.csv"))
def test_a_file_name_needs_no_inner_quotes(name):
    assert value_of(f"data.path={name}") == name


@given(st.text("a ,'\"\\[]é", min_size=1))
def test_any_text_can_be_quoted(text):
    assert value_of(f"data.path={quoted(text)}") == text


def test_the_model_yields_to_the_protocol_that_to_a_sweep_and_all_to_the_command():
    write("sweeps/wider.yaml", "# @package _global_\nmodel: {hidden: 6}\ntrainer: {epochs: 7}\n")
    composer, published = Composer(), ["data=montevideo", "model=lstm"]
    own = yaml.safe_load((ROOT / "conf/model/lstm.yaml").read_text())["hidden"]
    layers = [["model=lstm"], published, [*published, "sweep=wider"], [*published, "model.hidden=5", "sweep=wider"]]
    settings = list(map(composer.settings, layers))
    assert [job["model"]["hidden"] for job in settings] == [own, 4, 6, 5]
    assert [job["trainer"]["epochs"] for job in settings] == [None, 10, 7, 7]
    assert composer.settings(published) == settings[1]  # the overrides of one job do not leak into the next


def test_the_montevideo_protocol_reaches_its_four_networks_only():
    request = Command(["sweep=montevideo", "seed=7"])
    following = {job["model"]["name"] for job, *_ in request.jobs() if job["optimizer"]["lr"] == 0.01}
    assert following == {"lstm", "diffusion_unit", "diffusion_coordinate", "diffusion_road"}
    assert request.sweeping and {(job["data"]["name"], job["seed"]) for job, *_ in request.jobs()} == {
        ("montevideo", 7)
    }


def test_a_key_goes_to_the_models_that_have_it():
    request = Command(["model=zero,lstm", "model.hidden=3,5"], multirun=True)
    assert [job["model"].get("hidden") for job, *_ in request.jobs()] == [None, None, 3, 5]


def test_ranges_and_globs_are_axes():
    request = Command(["model=glob(diffusion_r*)", "seed=range(2,5)"], multirun=True)
    assert [(job["model"]["name"], job["seed"]) for job, *_ in request.jobs()] == [
        ("diffusion_road", s) for s in (2, 3, 4)
    ]


def test_a_users_file_replaces_a_choice_but_not_the_main_config():
    write("mine/model/lstm.yaml", "_target_: x\nname: mine\n")
    write("mine/config.yaml", "unrelated: 1\n")
    settings = Composer("mine").settings(["model=lstm"])
    assert settings["model"]["name"] == "mine" and "unrelated" not in settings


def test_a_list_without_brackets_is_not_swept_by_a_named_study():
    with pytest.raises(UserError, match=r"task.quantiles=\[0.1,0.9\]"):
        Command(["sweep=quickstart", "task.quantiles=0.1,0.9"]).jobs()


@pytest.mark.parametrize(
    ("data", "sweep", "folder"),
    [
        ({"name": "transit"}, None, "transit"),
        ({"name": "table", "path": "in/sales.csv.gz"}, "compare", "sales-compare"),
        ({"name": "table", "path": "sales.2024.csv"}, None, "sales.2024"),
    ],
)
def test_the_default_study_folder(data, sweep, folder):
    assert study_folder({"out": None, "data": data}, sweep) == Path("outputs", folder)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("model.hiden=3", "model.hidden"),
        ("horizon=3", "task.horizon"),
        ("model=lsmt", "lstm"),
        ("model=zero task.horizon=0", "task.horizon"),
        ("model=zero jobs=0", "jobs"),
        ("model=zero +colour=red", "colour"),
        ("data.path=sales.csv", "data=pygt"),
        ("seed=0,1", "--multirun"),
        ("-m model=zero,persistence model.hidden=3", "model.hidden"),
        ("-m model=zero seed=0,-1", "seed"),
        ("-m sweep=compare,quickstart", "sweep"),
        ("-m seed=range(1000000000)", "seed"),
        ("hydra.run.dir=here out=there", "out"),
        ("-m ~hydra.callbacks.forecastlab", "callback"),
        ("--config-name other", "other"),
        ("hydra/launcher=nowhere -m", "joblib"),
        ("task=3", "task.KEY"),
        ("--seed 3", "key=value"),
        ("--config-dir nowhere", "nowhere"),
        ("model=broken --config-dir mine", "broken.yaml"),
    ],
)
def test_a_mistake_gets_two_lines_before_any_work(cli, arguments, named):
    write("mine/model/broken.yaml", "name: [\n")
    answer = cli(*arguments.split(), small=False)
    assert answer.status == 1 and named in answer.err and len(answer.err.splitlines()) == 2
    assert not Path("outputs").exists()


def test_help_lists_examples_and_every_choice(cli):
    answer = cli("--help")
    files = [*(ROOT / "conf").glob("[dmot]*/*.yaml"), *(ROOT / "sweeps").glob("*.yaml")]
    assert answer.status == 0 and "--multirun" in answer.out and "faulty" in answer.out
    assert files and [file.stem for file in files if file.stem not in answer.out] == []


def test_help_lists_the_keys_of_the_chosen_model(cli):
    assert "alpha" in cli("--help", "model=ridge", "seed=range(3)").out and "alpha" not in cli("--help").out


def test_help_answers_beside_a_mistake_and_fits_a_terminal(cli):
    answer = cli("--help", "sales.csv", "sed=1", "nonsense")
    assert answer.status == 0 and max(map(len, answer.out.splitlines())) <= 110


def test_cfg_prints_each_job_and_runs_none(cli):
    answer = cli("seed=3,4", "-m", "--cfg", "job")
    assert [job["seed"] for job in yaml.safe_load_all(answer.out)] == [3, 4] and not Path("study").exists()
