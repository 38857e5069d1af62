"""What the stored studies of tests/test_stored_formats.py do not show. Each folder here has its own make.sh."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from forecastlab import Table
from forecastlab.cli.predict import predict
from forecastlab.data.launches import Launches
from forecastlab.data.panel import Panel, with_prefix
from forecastlab.data.task import Task
from forecastlab.data.time.clock import Clock
from forecastlab.models.base import Context, State
from forecastlab.models.local.ets import Ets
from forecastlab.models.local.smoothing import MULTIPLIES
from forecastlab.runs.migrations.data import migrate_panel
from forecastlab.runs.migrations.models import migrate_state
from forecastlab.runs.stored_run import open_run

STORED = Path(__file__).parents[1] / "stored"
YEARS, CATEGORIES = STORED / "format1" / "years", STORED / "format3" / "categories"


def only_run(home):
    (record,) = home.glob("study/*/result.json")
    return open_run(record.parent)


@pytest.mark.parametrize("home", [YEARS, CATEGORIES], ids=lambda home: home.name)
def test_a_stored_run_forecasts_newer_data_as_its_release_did(home, tmp_path):
    predict([f"run={only_run(home).folder}", f"data.path={home / 'newer.csv'}", f"out={tmp_path}"])
    made, released = pd.read_csv(tmp_path / "forecast.csv"), pd.read_csv(home / "predicted.csv")
    pd.testing.assert_frame_equal(made, released, rtol=1e-6)


def test_a_run_without_its_model_still_gives_its_config(tmp_path):
    folder = shutil.copytree(only_run(YEARS).folder, tmp_path / "run", ignore=shutil.ignore_patterns("model"))
    assert open_run(folder).config()["model"]["name"] == "ets"


def test_the_levels_of_a_stored_panel_are_those_of_its_file():
    sales, levels = pd.read_csv(CATEGORIES / "sales.csv"), only_run(CATEGORIES).panel().categories.levels
    for column in ("size", "tier=eu", "kind"):
        assert levels[column] == tuple(sorted(set(sales[column])))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_panel_has_the_fingerprint_of_its_file_read_again(version):
    families = STORED / "format1" / "families"
    study = families / "study" if version == 1 else STORED / f"format{version}" / "study"
    run = open_run(next(study.glob("ets-*")))
    files = {key: str(families / Path(path).name) for key, path in run.config()["data"].items() if ".csv" in str(path)}
    table = Table(future=("price", "promo"), past=("rain",), static=("area",), **files)
    assert run.panel().fingerprint == table.load().fingerprint


def test_launches_that_were_stored_without_coming_values_have_none():
    panel = Panel(np.ones((3, 1)), ("a",), launches=Launches(("b",), np.array([1])))
    arrays, facts = panel.parts()
    facts = json.loads(json.dumps(facts))
    del facts["launches"]["future"], facts["categories"], facts["hierarchy"], facts["holidays"]
    assert migrate_panel(arrays, facts | {"format_version": 2}).fingerprint == panel.fingerprint


@pytest.mark.parametrize(("version", "member"), [(1, ""), (1, "1.0."), (3, "0.0.2.1.")])
def test_an_ets_that_kept_its_rows_gets_the_states_that_a_fit_ends_with(version, member):
    random, rows = np.random.default_rng(0), np.arange(61)[:, None]
    target = (20 + rows * [0, 1, 3]) * (1 + 0.4 * np.sin(rows * np.pi / 2)) * random.normal(1, 0.03, (61, 3))
    target[:6, 1] = target[30:33, 0] = target[-2:, 2] = np.nan
    first_step = np.array([0, 5, 9])
    panel = Panel(target, tuple("abc"), Clock(offsets=first_step))
    fitted = Ets().learn(panel, Task(4, 2, 4, 61, 61, 61), Context()).arrays | {"_fallback": np.zeros(3, bool)}
    assert 0 < fitted["forms"][..., MULTIPLIES].mean() < 1

    old = {name: fitted[name] for name in ("forms", "size", "unfitted", "_fallback")}
    old |= {"history": target, "first_step": first_step, "start": fitted["start"] - first_step}
    state = State({member + name: values for name, values in old.items()})
    migrated = with_prefix(migrate_state(state, version, panel).arrays, member)
    assert migrated.keys() == fitted.keys()
    for name, values in fitted.items():
        np.testing.assert_allclose(migrated[name], values, rtol=1e-9, atol=1e-12, err_msg=name)


def test_a_users_own_array_called_history_stays():
    state = State({"history": np.ones((3, 1))})
    assert migrate_state(state, 1, Panel(np.ones((3, 1)), ("a",))).arrays.keys() == {"history"}
