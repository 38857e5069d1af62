import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from statsmodels.stats.multitest import multipletests

from forecastlab.errors import UserError
from forecastlab.report.formats import text as formats
from forecastlab.report.wording import words
from forecastlab.runs.stored_run import write_record
from forecastlab.support.settings import StudySettings
from forecastlab.workflows.aggregate import aggregate
from tests.helpers import report_tables

SEEDS = (0, 1, 2)


def table(lab, name):
    return pd.read_csv(lab.folder / "report" / f"{name}.csv")


def test_the_leaderboard_ranks_on_validation_and_summarises_the_seeds(lab):
    early, steady = lab.run("early", SEEDS, miss=0.3, later=1.0), lab.run("steady", SEEDS, miss=0.6)
    (baseline,) = lab.run("persistence")
    lab.report()
    board = table(lab, "leaderboard").set_index("model")
    assert list(board.index) == ["early", "steady", "persistence"]
    assert (list(board["rank"]), list(board["seeds"])) == ([1, 2, 3], [3, 3, 1])
    for name, runs in (("early", early), ("steady", steady)):
        errors = [run.backtest("test").mean - lab.panel().actuals(np.arange(480, 598), 3) for run in runs]
        rmse, row = [np.sqrt(np.mean(error**2)) for error in errors], board.loc[name]
        assert (row.test_rmse, row.test_rmse_std) == pytest.approx((np.mean(rmse), np.std(rmse, ddof=1)))
        assert row.skill == pytest.approx(1 - np.mean(rmse) / baseline.score("test"))
        assert row.test_bias == pytest.approx(np.mean(errors))
        assert row.ci_low < row.test_rmse < row.ci_high
        assert list(table(lab, "seeds").query("model == @name").test_rmse) == pytest.approx(rmse)
        by_step = np.mean([abs(error).mean(axis=(0, 2)) for error in errors], axis=0)
        assert list(table(lab, "steps").query("model == @name").test_mae) == pytest.approx(by_step)
    assert len(table(lab, "curves")) == 2 * 3 * 4
    assert set(table(lab, "series").model) == {"early", "persistence"}


@pytest.mark.long
def test_every_pair_is_compared_and_all_but_the_headline_are_adjusted_within_their_family(lab):
    for name, miss in (("first", 0.3), ("twin", 0.3), ("poor", 2.0)):
        lab.run(name, SEEDS, miss=miss)
    lab.run("persistence"), lab.run("zero")
    report = lab.report()
    pairs, board = table(lab, "comparisons"), report.tables["leaderboard"].set_index("model")
    assert len(pairs) == len(set(map(frozenset, zip(pairs.model_a, pairs.model_b, strict=True)))) == 10
    np.testing.assert_allclose(pairs.difference, board.test_rmse[pairs.model_a].values - board.test_rmse[pairs.model_b])
    holm = pairs.p_value.groupby(pairs.model_a == "first").transform(lambda p: multipletests(p, method="holm")[1])
    expected, hopeless = np.where(pairs.headline, pairs.p_value, holm), pairs.model_b == "zero"
    np.testing.assert_allclose(pairs.p_adjusted[~hopeless], expected[~hopeless])
    assert (pairs.p_adjusted <= expected + 1e-12).all()  # the bound from the ratio of two errors is never adjusted
    assert pairs[pairs.headline][["model_a", "model_b", "verdict"]].values.tolist() == [
        ["first", "persistence", "better"]
    ]
    assert list(board.index[board.tied_with_best]) == ["first", "twin"]


def test_the_forecast_is_the_winners_mean_over_seeds_under_the_users_own_ids(lab):
    panel = lab.panel(["=1+1", "001", "NA"])
    runs = lab.run("net", SEEDS, panel)
    lab.run("persistence", panel=panel)
    lab.report()
    forecast = pd.read_csv(lab.folder / "report/forecast.csv", dtype={"unique_id": str}, keep_default_na=False)
    assert list(forecast.unique_id.unique()) == ["'=1+1", "001", "NA"]
    assert runs[0].forecast().unique_id[0] == "=1+1"
    assert forecast.ds[0] == "2024-01-26 00:00:00"
    for column in ("mean", "q0.1", "q0.9"):
        np.testing.assert_allclose(forecast[column], np.mean([run.forecast()[column] for run in runs], axis=0))
    assert table(lab, "series").series[0] == "'=1+1"


def test_settings_are_named_by_what_varies_and_ranked_within_their_task(lab):
    for noise in (1, 3):
        for hidden in (4, 8):
            lab.run("net", panel=lab.panel(noise=noise), data={"noise": noise}, hidden=hidden, edges="real")
    report = lab.report()
    assert report.tables["leaderboard"][["model", "task", "rank"]].values.tolist() == [
        [f"net hidden={hidden} noise={noise}", f"rhythm noise={noise}", hidden // 4]
        for noise in (3, 1)
        for hidden in (4, 8)
    ]
    assert len(report.tables["comparisons"]) == 2


def test_runs_on_an_edited_file_are_not_ranked_with_the_earlier_ones(lab):
    lab.run("net"), lab.run("persistence", panel=lab.panel(rows=500))
    report = lab.report()
    assert list(report.tables["leaderboard"]["rank"]) == [1, 1] and report.tables["leaderboard"].task.nunique() == 2
    assert report.tables["comparisons"].empty


def test_failed_damaged_newer_and_superseded_runs_are_listed_and_not_ranked(lab):
    (old,), (cut,), (future,) = lab.run("net"), lab.run("persistence"), lab.run("zero")
    lab.run("broken", fails=True)
    (cut.folder / "losses.safetensors").write_bytes(b"")
    (future.folder / "result.json").write_text(json.dumps({"format_version": 99}))
    new = shutil.copytree(old.folder, lab.folder / "net-again")
    write_record(old.folder, replace(old, finished_at="2000-01-01"))
    lab.store.write_record(replace(lab.store.record(), asked_at={}))
    report = lab.report()
    assert report.tables["leaderboard"][["model", "seeds"]].values.tolist() == [["net", 1]]
    assert list(table(lab, "seeds").run) == [new.name]
    assert sorted(table(lab, "left_out").status) == ["damaged", "failed", "newer format", "superseded"]
    assert "Failed: broken: ZeroDivisionError: planted" in report.text(lab.folder / "report")


def test_several_folders_make_one_report(lab, new_lab):
    other = new_lab()
    lab.run("net", (0,)), other.run("net", (1, 2))
    assert list(report_tables(lab.folder, other.folder).tables["leaderboard"].seeds) == [3]
    assert not (other.folder / "report").exists()


def test_a_folder_without_runs_is_refused_and_not_created(tmp_path):
    with pytest.raises(UserError, match="holds no run"):
        aggregate([tmp_path / "mistyped"])
    assert not (tmp_path / "mistyped").exists()


@pytest.mark.long
def test_promotion_is_decided_on_validation_and_only_then_confirmed(lab):
    control, good = lab.run("diffusion_unit", SEEDS, miss=0.6), lab.run("good", SEEDS, miss=0.3)
    lab.run("fading", SEEDS, miss=0.3, later=1.0), lab.run("late", SEEDS, miss=0.9, later=-0.9)
    lab.run("lucky", (0,), miss=0.3), lab.run("persistence")
    text = lab.report().text(lab.folder / "report")
    rows = table(lab, "promotion").set_index("model")
    assert rows.qualifies.to_dict() == {"fading": True, "good": True, "late": False, "lucky": False}
    assert rows.confirmed.dropna().to_dict() == {"fading": False, "good": True}
    assert np.isnan(rows.test_rmse_delta["late"])
    deltas = [a.score("validation", "mae") - b.score("validation", "mae") for a, b in zip(good, control, strict=True)]
    assert (rows.validation_mae_delta["good"], rows.validation_mae_wins["good"]) == (pytest.approx(np.mean(deltas)), 3)
    paired = table(lab, "paired_deltas").query("model == 'good' and split == 'validation'")
    assert list(paired.mae_delta) == pytest.approx(deltas)
    assert "fading qualifies over diffusion_unit on validation, but test does not confirm it." in text


@pytest.mark.long
def test_a_named_control_is_paired_with_the_variant_of_its_own_settings(lab):
    for hidden in (4, 8):
        lab.run("plain", (0, 1), hidden=hidden), lab.run("fancy", (0, 1), hidden=hidden)
    lab.store.write_record(replace(lab.store.record(), options=StudySettings(control="plain")))
    lab.report()
    expected = [[f"fancy hidden={hidden}", f"plain hidden={hidden}"] for hidden in (4, 8)]
    assert table(lab, "promotion")[["model", "control"]].values.tolist() == expected
    lab.store.write_record(replace(lab.store.record(), options=StudySettings(control="absent")))
    assert "study.control=absent has no run" in lab.report().text(lab.folder / "report")


@pytest.mark.long
def test_variants_are_tested_against_the_control_and_corrected_among_themselves(lab):
    for name, miss in {"full": 0.3, "without_a": 0.35, "without_b": 0.5, "with_c": 0.1}.items():
        lab.run(name, SEEDS, miss=miss)
    lab.run("persistence"), lab.run("zero")
    record = lab.store.record()
    lab.store.write_record(replace(record, options=replace(record.options, control="full")))
    table = lab.report().tables["ablation"]
    assert table.model_a.tolist() == ["with_c", "without_a", "without_b"] and set(table.model_b) == {"full"}
    assert table.p_adjusted.tolist() == pytest.approx(multipletests(table.p_value, method="holm")[1])
    assert np.sign(table.difference).tolist() == [-1, 1, 1]
    assert r"without\_b" in (lab.folder / "report/ablation.tex").read_text()


def test_identifiability_counts_the_weights_that_normalising_leaves_changed(lab):
    lab.run("road", panel=lab.network(), affinity="road")
    lab.report()
    # Two unequal edges leave the first node, and two equal ones enter the last.
    assert table(lab, "identifiability").iloc[0, 3:].tolist() == [3, 2, 0, 1, 1]


@given(st.text("a1_*`[]()<>|\\&$~#!;", min_size=1, max_size=12))
def test_a_name_stays_text_in_markdown(name):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(formats.markdown([{"Model": name, "Seeds": "1"}]))
    cell = [token for token in tokens if token.type == "inline"][2]
    assert [(child.type, child.content) for child in cell.children] == [("text", name)]


def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    formats.write_csv(tmp_path / "t.csv", pd.DataFrame({"id": ["=1", "@a", "+b", " -c", "d-e"], "value": -1.5}))
    assert pd.read_csv(tmp_path / "t.csv").values.tolist() == [
        [text, -1.5] for text in ("'=1", "'@a", "'+b", "' -c", "d-e")
    ]


@given(st.floats(-12, 12))
def test_a_score_of_any_size_keeps_four_digits(exponent):
    assert float(words.number(10**exponent).replace(",", "")) == pytest.approx(10**exponent, rel=6e-4, abs=0)
