import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hydra.core.override_parser.types import IntervalSweep

from forecastlab.cli.arguments import parse
from forecastlab.cli.command import Command
from forecastlab.core.spec import check
from forecastlab.runs.folder_store import FolderStore
from forecastlab.support.conf import ROOT

pytestmark = pytest.mark.slow

OPTUNA = ("-m", "hydra/sweeper=optuna")
GRID = (*OPTUNA, "hydra/sweeper/sampler=grid")


def trials():
    return FolderStore(Path("study")).record().trials


@pytest.mark.long
def test_a_search_ends_in_a_report_of_its_trials(cli, results):
    answer = cli(*OPTUNA, "hydra.sweeper.n_trials=6", "model=ridge", "model.alpha=tag(log,interval(0.01,1000))")
    table = pd.read_csv("study/report/search.csv")
    stored = {run["settings"]["model"]["alpha"]: run["metrics"]["validation"]["rmse"] for run in results()}
    assert answer.status == 0 and table.trial.tolist() == [1, 2, 3, 4, 5, 6]
    np.testing.assert_allclose(
        sorted(zip(table["model.alpha"], table.validation_rmse, strict=True)), sorted(stored.items())
    )
    optunas = yaml.safe_load(Path("study/optimization_results.yaml").read_text())
    assert optunas["best_value"] == min(stored.values())
    page = Path("study/report/report.html").read_text()
    for text in (answer.out, page):
        assert "is optimistic" in text and f"model.alpha={optunas['best_params']['model.alpha']}" in text
    assert 'alt="The search, trial by trial"' in page and 'alt="The search over model.alpha"' in page
    assert len(pd.read_csv("study/report/leaderboard.csv")) == 6


@pytest.mark.long
def test_a_failed_or_refused_trial_spares_the_rest(cli, studies, results):
    answer = cli(*GRID, "model=faulty", "model.fault=raise,none", "task.lookback=0,5")
    assert answer.status == 1 and len(studies()) == 1 and "Traceback" not in answer.err
    assert sorted(run["status"] for run in results()) == ["failed", "finished"]
    assert [trial.values["task.lookback"] for trial in trials() if trial.refusal] == [0, 0]
    best = yaml.safe_load(Path("study/optimization_results.yaml").read_text())
    assert best["best_params"] == {"model.fault": "none", "task.lookback": 5} and math.isfinite(best["best_value"])


@pytest.mark.long
def test_tuning_again_resumes_and_a_later_run_keeps_the_search(cli, results):
    tune = ("sweep=tune", "model=ridge")
    cli(*tune, "hydra.sweeper.n_trials=2")
    first, finished = trials(), {run["finished_at"] for run in results()}
    cli(*tune, "hydra.sweeper.n_trials=3")
    cli("model=zero")
    assert trials()[:2] == first and len(trials()) == 3 and len(results()) == 4
    assert finished < {run["finished_at"] for run in results()}


def test_a_value_on_the_command_line_takes_a_key_out_of_the_search():
    overrides = Command(["sweep=tune", "model=dense", "model.hidden=32"]).overrides()
    assert [each.key_or_group for each in overrides if each.is_sweep_override()] == ["model.dropout", "optimizer.lr"]


@pytest.mark.long
def test_the_ends_of_every_search_space_are_allowed(composer):
    spaces = sorted((ROOT / "conf/search/tune").glob("*.yaml"))
    assert len(spaces) > 15
    for space in spaces:
        ranges = composer.compose(["sweep=tune", f"model={space.stem}"]).hydra.sweeper.params
        assert ranges
        for key, values in ranges.items():
            sweep = parse(f"{key}={values}").value()
            for value in (sweep.start, sweep.end) if isinstance(sweep, IntervalSweep) else sweep.list:
                check(composer.settings([f"model={space.stem}", f"{key}={value}"]))


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("sweep=tune model=zero", "nothing to search"),
        ("sweep=tune model=ridge,mlp", "one model"),
        ("sweep=tune model=ridge seed=0,1", "seed"),
        ("sweep=tune model=ridge model.alpah=interval(1,2)", "model.alpha"),
        ("sweep=tune model=ridge model.alpha=interval(2,1)", "cannot start"),
        ("sweep=tune model=ridge data=table data.path=absent.csv", "absent.csv"),
        ("-m model=ridge model.alpha=interval(1,2)", "hydra/sweeper=optuna"),
    ],
)
def test_a_mistake_in_a_search_gets_two_lines(cli, arguments, named):
    answer = cli(*arguments.split(), small=False)
    assert (
        answer.status == 1
        and named in answer.err
        and len(answer.err.splitlines()) == 2
        and not Path("outputs").exists()
    )


def test_scores_of_different_tasks_are_not_compared(cli):
    answer = cli(*GRID, "model=zero", "task.horizon=1,2")
    assert answer.status == 1 and "cannot be compared" in answer.err
