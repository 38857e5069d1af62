"""Every release must open the studies of earlier ones. If a test here fails, mend the code and keep the stored files.

All hold generated data, and lack pictures and logs. stored/format1/study is what this command made of it:

    python -m forecastlab sweep=compare data=table data.path=sales.csv data.future=[price] data.future_path=future.csv \
        data.edges=edges.csv data.edge_weight=distance task.horizon=2 model=seasonal_mean,diffusion_road \
        model.hidden=4 seed=0 refit=true out=study

stored/format1/models has the same task under --multirun model=linear,ets,ridge,lstm,seasonal_mixer,dense.
stored/format1/families has every kind of model, by its make.sh, with the report and the forecasts from newer data that
the release gave. The later formats are made from the same files, each by its own make.sh.
"""

import dataclasses
import json
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import forecastlab
from forecastlab.cli.main import command
from forecastlab.cli.predict import predict
from forecastlab.core.backtest import fit_on_all_rows
from forecastlab.core.run import add_refit
from forecastlab.core.spec import RunSpec
from forecastlab.messages.base import KINDS, Names, as_dataclass
from forecastlab.messages.data import NoFutureInputs
from forecastlab.messages.models import LosesToPersistence
from forecastlab.models.base import Model, State
from forecastlab.models.ensemble import ensemble_state
from forecastlab.runs.files import read_parts
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.migrations.models import migrate_state
from forecastlab.runs.migrations.records import _FORMAT_1_PATHS, migrate_targets
from forecastlab.runs.store import MemoryStore
from forecastlab.runs.stored_run import open_run
from forecastlab.selection.collect import collect
from forecastlab.support.targets import BUILT_IN, build_target
from tests.helpers import report_tables
from tests.tiny_chronos import write_checkpoint

STORED = Path(__file__).parent / "stored" / "format1"
RUNS = sorted(path.parent for path in STORED.glob("*/*/result.json"))
FAMILIES, FORMAT_2, FORMAT_3 = STORED / "families", STORED.with_name("format2"), STORED.with_name("format3")
FORMAT_4 = STORED.with_name("format4")
NEWER = [f"data.path={FAMILIES / 'newer.csv'}", f"data.future_path={FAMILIES / 'newer_future.csv'}"]
BY_THE_PAIRED_TEST = ("p_value", "p_adjusted", "verdict", "note", "tied_with_best")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def as_it_was_made(tmp_path, monkeypatch):
    """The working folder holds the tiny checkpoints, and the user's own model can be imported."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(FAMILIES)
    for name in ("chronos_bolt", "chronos2"):
        write_checkpoint(name, tmp_path / name)


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name.partition("-")[0])
def test_a_stored_run_alone_repeats_its_forecast(folder, tmp_path):
    alone = shutil.copytree(folder, tmp_path / "alone")
    files = [f"data.path={STORED / 'sales.csv'}", f"data.future_path={STORED / 'future.csv'}"]
    predict([f"run={alone}", f"out={tmp_path}", *files])
    made, stored = (pd.read_csv(home / "forecast.csv") for home in (tmp_path, folder))
    pd.testing.assert_frame_equal(made, stored, rtol=1e-4)


def test_a_stored_study_is_ranked_and_its_backtests_give_its_scores():
    study = collect([FolderStore(STORED / "study")])
    assert [candidate.name for candidate in study.headline.ranked] == ["seasonal_mean", "ensemble", "diffusion_road"]
    assert not study.left_out
    for folder in RUNS:
        result = forecastlab.load(folder)
        tested = result.backtest.query("split == 'test'")
        error = (tested["y"] - tested["mean"]).abs().mean()
        assert result.scores.loc["test", "mae"] == pytest.approx(error)
        assert result.scores_by_step.loc["test", "mae"].mean() == pytest.approx(error)
        assert result.scores["bias"].isna().all() and result.scores_by_step["bias"].isna().all()


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    "expected",
    [path for home in (FAMILIES, FORMAT_2, FORMAT_3, FORMAT_4) for path in sorted(home.glob("predicted/*"))],
    ids=lambda path: f"{path.parents[1].name}-{path.stem}",
)
def test_every_family_forecasts_newer_data_as_its_release_did(expected, as_it_was_made):
    study = expected.parents[1] / "study"
    before = contents(study)
    predict([f"run={study if expected.stem == 'study' else study / expected.stem}", "out=ahead", *NEWER])
    pd.testing.assert_frame_equal(pd.read_csv("ahead/forecast.csv"), pd.read_csv(expected), rtol=1e-4)
    assert contents(study) == before


def test_the_stored_study_has_every_kind_of_model_of_its_release():
    kinds = {open_run(path.parent).kind for path in FAMILIES.glob("study/*/result.json")}
    assert kinds >= {name for path, name in _FORMAT_1_PATHS.items() if path.startswith("forecastlab.models.")}


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    "stored", [home / "study" for home in (FAMILIES, FORMAT_2, FORMAT_3, FORMAT_4)], ids=list("1234")
)
def test_aggregating_gives_the_releases_tables_and_changes_no_run(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = shutil.copytree(stored, Path("study"))
    before = {path: content for path, content in contents(study).items() if "report" not in path.parts}
    report_tables(study)
    tables = sorted(stored.glob("report/*.csv"))
    assert "leaderboard.csv" in [table.name for table in tables]
    for table in tables:
        made, released = pd.read_csv(study / "report" / table.name), pd.read_csv(table)
        # A pair's interval is its p-value in another form. A model's own interval, in the leaderboard, must not change.
        free = BY_THE_PAIRED_TEST + (() if table.name == "leaderboard.csv" else ("ci_low", "ci_high"))
        kept = [column for column in released.columns if column not in free]
        pd.testing.assert_frame_equal(made[kept], released[kept], obj=table.name)
    assert before.items() <= contents(study).items()


def test_a_stored_network_is_refitted_from_its_migrated_state(tmp_path):
    run = open_run(next(shutil.copytree(FAMILIES / "study", tmp_path / "study").glob("seasonal_mixer-*")))
    spec = RunSpec.of(run.config(), run.panel(), MemoryStore())
    refitted = add_refit(spec, run, partial(fit_on_all_rows, spec))
    assert refitted.metrics == run.metrics
    for refit in (False, True):
        assert refitted.saved_model(refit).state.facts["layout"]["flags"] == ["promo"]


def test_a_network_within_an_ensemble_is_migrated_too():
    folder = next(FAMILIES.glob("study/dense-*"))
    arrays, stored = read_parts(folder / "model" / "state")
    alone = open_run(folder).saved_model()
    old = ensemble_state({"dense": [dataclasses.replace(alone, state=State(arrays, stored["facts"]))]}, {})
    migrated, expected = migrate_state(old, 1, alone.schema), ensemble_state({"dense": [alone]}, {})
    assert migrated.facts == expected.facts != old.facts
    assert migrated.arrays.keys() == expected.arrays.keys() != old.arrays.keys()


def test_the_sentences_that_code_acts_on_become_values(tmp_path):
    folder = shutil.copytree(next(FAMILIES.glob("study/chronos_bolt-*")), tmp_path / "run")
    values = json.loads((folder / "result.json").read_text())
    values["notes"] = [
        "There is no forecast.csv: the known-future columns (a, b, c, d, e and 2 more) have no values after the data's "
        "end. Give their next 14 steps in data.future_path.",
        "Anything else.",
    ]
    (folder / "result.json").write_text(json.dumps(values))
    record = open_run(folder)
    assert record.notes[0] == NoFutureInputs(Names(tuple("abcde"), 7), 14)
    assert record.warnings == (LosesToPersistence("chronos_bolt", 21.98, 17.95),)
    assert list(map(str, record.notes + record.warnings)) == values["notes"] + values["warnings"]


def test_no_kind_of_message_loses_its_name_or_a_field():
    """Runs store both. messages.json lists those of the release; add new kinds to it."""
    fields = {
        kind: [field.name for field in dataclasses.fields(as_dataclass(message))] for kind, message in KINDS.items()
    }
    assert json.loads((FORMAT_2 / "messages.json").read_text()) == fields


@pytest.mark.parametrize(("path", "name"), _FORMAT_1_PATHS.items())
def test_a_stored_import_path_builds_the_same_class(path, name):
    group = "model" if path.startswith("forecastlab.models.") else "data"
    values = {"members": {"a": {"model": {"_target_": "zero"}}}} if name == "ensemble" else {}
    built = build_target(object, migrate_targets(values | {"_target_": path}), group)
    assert type(built).__name__ == path.rpartition(".")[2]
    assert f"{type(built).__module__}.{type(built).__name__}" == BUILT_IN[name]
    assert isinstance(built, Model) == (group == "model")


def test_an_old_import_path_in_a_users_file_is_refused_with_the_name_to_use():
    with pytest.raises(forecastlab.UserError, match="Did you mean ridge"):
        build_target(Model, {"_target_": "forecastlab.models.flat.Ridge"}, "model")


def test_a_run_of_the_first_release_is_repeated_from_its_config(tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    (folder,) = STORED.glob("study/seasonal_mean-*")
    assert command(["--config-path", str(folder), f"out={tmp_path}", "study.select=false"]) == 0
    assert forecastlab.load(tmp_path).scores.rmse["test"] == pytest.approx(open_run(folder).score("test", "rmse"))
