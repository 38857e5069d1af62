"""The export and model=external, which share a format."""

import numpy as np
import pandas as pd
import pytest

from forecastlab.core.run import make_run
from forecastlab.core.spec import RunSpec, data_source
from forecastlab.data.outlook.forecast_table import as_typed
from forecastlab.errors import UserError
from forecastlab.runs.folder_store import FolderStore
from forecastlab.workflows.export import export

IDS = ["007", "=1+1"]


def table_of(times):
    values = np.random.default_rng(0).gamma(9, 10, 120).round(2)
    values[[20, 55]] = np.nan
    return pd.DataFrame({"unique_id": np.repeat(IDS, 60), "ds": times, "y": values})


DAYS = pd.date_range("2024-01-01", periods=60)
TIMES = {
    "daily": (np.tile(DAYS, 2), ()),
    "steps": (np.tile(np.arange(60) * 5, 2), ()),
    "clock change": (list(pd.date_range("2024-10-25", periods=60, freq="h", tz="Europe/Berlin")) * 2, ()),
    "other years": (DAYS.append(DAYS + pd.Timedelta(days=900)), ("data.align=end",)),
}


@pytest.fixture
def run(settings, tmp_path):
    def made(*overrides):
        config = settings("data=table", f"data.path='{tmp_path / 'data.csv'}'", "task.horizon=3", *overrides)
        return make_run(RunSpec.of(config, data_source(config["data"]).load(), FolderStore(tmp_path / "study")))

    table_of(TIMES["daily"][0]).to_csv(tmp_path / "data.csv", index=False)
    return made


@pytest.fixture
def theirs():
    """Persistence, by a hand-written loop, at every cutoff and for more steps than the task has."""
    rows = []
    for name, series in table_of(TIMES["daily"][0]).groupby("unique_id"):
        for origin in range(30, 60):
            last = series.y.iloc[:origin].dropna().iloc[-1]
            rows += [(name, DAYS[t], DAYS[origin - 1], series.y.iloc[t], last) for t in range(origin, 60)[:4]]
    return pd.DataFrame(rows, columns=["unique_id", "ds", "cutoff", "y", "Naive"])


@pytest.fixture
def external(run, tmp_path):
    def scored(table, *overrides):
        table.to_csv(tmp_path / "theirs.csv", index=False)
        return run("model=external", f"model.path='{tmp_path / 'theirs.csv'}'", *overrides)

    return scored


def test_an_export_holds_the_scored_cells_with_their_dates(run, theirs, tmp_path):
    ours = run("model=persistence")
    export(ours.folder, tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", dtype={"unique_id": str}, parse_dates=["ds", "cutoff"])
    assert list(table) == ["unique_id", "ds", "cutoff", "split", "y", "mean", "q0.1", "q0.5", "q0.9"]
    assert "'=1+1" in set(table.unique_id)
    joined = as_typed(table).merge(theirs, on=["unique_id", "ds", "cutoff", "y"])
    assert joined["mean"].tolist() == joined["Naive"].tolist() == table["mean"].tolist()
    test = table[table.split == "test"]
    assert len(test) == ours.score("test", "cells")
    assert test.y.between(test["q0.1"], test["q0.9"]).mean() == pytest.approx(ours.score("test", "coverage"))


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("times", "name"), list(zip(TIMES, ["a.csv.gz", "a.tsv", "a.csv", "a.parquet"], strict=True)))
def test_an_export_scores_as_its_run_did(run, tmp_path, times, name):
    stamps, keys = TIMES[times]
    table_of(stamps).to_csv(tmp_path / "data.csv", index=False)
    ours = run("model=train_mean", *keys)
    export(ours.folder, tmp_path / name)
    again = run("model=external", f"model.path='{tmp_path / name}'", *keys)
    for split in ("validation", "test"):
        # An export holds three quantiles, and the CRPS needs all.
        crps = {"crps": pytest.approx(ours.metrics[split]["crps"], rel=0.02)}
        assert (
            again.metrics[split] == {name: pytest.approx(score) for name, score in ours.metrics[split].items()} | crps
        )
    assert (again.ranked, list(again.warnings), again.forecast()) == (True, [], None)


def test_an_export_never_replaces_the_runs_data(run, tmp_path):
    ours = run("model=zero")
    for file in (tmp_path / "data.csv", ours.folder / "forecast.csv", tmp_path / "a.pdf"):
        with pytest.raises(UserError, match=file.name):
            export(ours.folder, file)


def test_a_table_in_any_order_scores_like_our_own_model(run, external, theirs):
    result = external(theirs.sample(frac=1, random_state=0).assign(Other=0), "model.column=Naive")
    assert result.metrics["test"] == pytest.approx(run("model=persistence").metrics["test"])


def test_its_own_intervals_are_scored(external, theirs):
    result = external(theirs.assign(**{"Naive-lo-80": 0, "Naive-hi-80": 1e6}))
    assert result.metrics["test"]["coverage"] == 1


def test_a_table_of_only_the_test_period_is_not_ranked(external, theirs):
    result = external(theirs[theirs.cutoff >= DAYS[47]])
    assert (result.status, result.ranked, list(result.metrics)) == ("finished", False, ["test"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[(t.cutoff != DAYS[50]) | (t.unique_id == "007")], "test split, such as unique_id =1+1"),
        (lambda t: t[t.cutoff != DAYS[42]], "misses 6 of the 24 cells of the validation split"),
        (lambda t: t.assign(Naive=t.Naive.mask(t.ds == DAYS[59])), "misses 2 of"),
        (lambda t: t.assign(cutoff=t.cutoff + pd.Timedelta(days=1)), "cutoff is the last row"),
        (lambda t: pd.concat([t, t[-9:]]), "occur twice"),
        (lambda t: t.assign(Other=0), "model.column to one of: Naive, Other"),
        (lambda t: t.drop(columns="cutoff"), "no column cutoff"),
    ],
)
def test_a_faulty_table_is_refused(external, theirs, change, message):
    result = external(change(theirs))
    assert result.status == "failed"
    assert message in str(result.reason)


def test_actuals_that_are_not_the_datas_get_a_warning(external, theirs):
    assert "Check its dates and units" in str(external(theirs.assign(y=theirs.y * 1000)).warnings[0])
