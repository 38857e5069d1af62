from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab.data.graphs.graph import Graph
from forecastlab.messages.base import Text
from forecastlab.messages.studies import MetricFavoursZero
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.stored_run import write_record
from forecastlab.selection.collect import collect
from forecastlab.workflows.aggregate import aggregate

SEEDS = (0, 1, 2)


def said(lab):
    return lab.report().text(lab.folder / "report")


def page_of(lab):
    return (aggregate([lab.folder]).folder / "report.html").read_text()


def winner(folder):
    chosen = collect([FolderStore(folder)]).headline.winner
    return chosen.runs if chosen else []


def rewrite(run, **changes):
    write_record(run.folder, replace(run, **changes))


def of_class(run, target):
    return run.settings | {"model": run.settings["model"] | {"_target_": target}}


def test_the_last_lines_give_the_winner_its_score_the_verdict_and_two_files(lab):
    score = np.mean([run.score("test") for run in lab.run("net", SEEDS)])
    lab.run("persistence"), lab.run("zero")
    choice, lead, verdict, forecast, page = said(lab).splitlines()[-5:]
    assert "The winner is net" in choice and f"{score:.4f}" in choice
    assert "best baseline, persistence" in lead and verdict.startswith("The lead is real")
    assert forecast.endswith(str(lab.folder / "report/forecast.csv")) and page.endswith("report.html")


def test_a_winner_that_fails_on_test_stays_the_winner_and_claims_no_lead(lab):
    runs = lab.run("fading", SEEDS, later=9.0)
    lab.run("steady", SEEDS, miss=0.5), lab.run("persistence")
    text = said(lab)
    assert [run.folder for run in winner(lab.folder)] == [run.folder for run in runs]
    assert "It has no lead" in text and "is real" not in text
    assert "WARNING: On test, steady beat the choice" in text


def test_a_winning_baseline_claims_no_lead(lab):
    lab.run("net", SEEDS, miss=9.0), lab.run("persistence")
    assert "no other model beat it on validation" in said(lab)


def test_an_ensemble_that_only_equals_a_member_does_not_win(lab):
    (blend,), _ = lab.run("ensemble"), lab.run("net")
    rewrite(blend, settings=of_class(blend, "ensemble"))
    text = said(lab)
    assert "The winner is net" in text and "Training variance is unmeasured for ensemble" in text


def test_one_seed_leaves_training_variance_unmeasured(lab):
    lab.run("net"), lab.run("persistence")
    report = lab.report()
    assert (
        "training variance is unmeasured" in report.text(lab.folder / "report")
        and "unmeasured" in report.tables["comparisons"].note[0]
    )


def test_too_few_origins_give_cannot_tell_and_the_reason(lab):
    for name in ("net", "persistence"):
        lab.run(name, task={"stride": 20})
    report = lab.report()
    assert report.tables["comparisons"].verdict[0] == "cannot tell"
    assert "Cannot tell" in report.text(lab.folder / "report") and "too few test origins: 6" in report.text(
        lab.folder / "report"
    )


def test_one_origin_is_paired_over_series(lab):
    for name in ("persistence", "zero"):
        lab.run(name, panel=lab.panel(list(map(str, range(30))), 60), task={"train_end": -6, "validation_end": -3})
    report = lab.report()
    assert report.tables["comparisons"].loc[0, ["verdict", "paired_over"]].tolist() == ["better", "series"]
    assert "paired over 30 series" in report.text(lab.folder / "report")


def test_a_few_origins_are_paired_over_series_too(lab):
    panel = lab.panel(list(map(str, range(30))), 60, noise=10.0)
    for name in ("net", "persistence"):
        lab.run(name, panel=panel, task={"train_end": -12, "validation_end": -6})
    assert lab.report().tables["comparisons"].loc[0, ["verdict", "paired_over"]].tolist() == ["better", "series"]


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("series", [3, 30])
@pytest.mark.parametrize("metric", ["rmse", "mse", "mase", "wape"])
def test_a_hopeless_forecast_is_worse_with_one_origin_and_many_rivals(lab, series, metric):
    given = {"panel": lab.panel(list(map(str, range(series))), 60, noise=0.15)}
    given["task"] = {"train_end": -6, "validation_end": -3, "metric": metric}
    for place in range(6):
        lab.run(f"net{place}", miss=0.01 * place, **given)
    lab.run("zero", **given), lab.run("persistence", **given)
    report = lab.report()
    assert report.tables["comparisons"].query("model_b == 'zero'").verdict.iloc[0] == "better"
    assert not report.tables["leaderboard"].set_index("model").tied_with_best["zero"]


def test_three_times_the_error_over_many_series_is_worse_with_three_origins(lab):
    panel = lab.panel(list(map(str, range(40))), 60, noise=7.0)
    for name in ("net", "zero"):
        lab.run(name, panel=panel, task={"train_end": -10, "validation_end": -5})
    tables = lab.report().tables
    assert 2.5 < tables["leaderboard"].test_rmse[1] / tables["leaderboard"].test_rmse[0] < 3.5
    assert tables["comparisons"].loc[0, ["verdict", "paired_over"]].tolist() == ["better", "series"]


@pytest.mark.long
def test_an_error_above_a_worse_ones_is_never_called_a_tie(lab):
    lab.run("net", SEEDS), lab.run("steady", SEEDS, miss=1.0), lab.run("persistence")
    for seed, miss in enumerate((0.1, 0.1, 9.0)):
        (run,) = lab.run(f"seed{seed}", (seed,), miss=miss)
        rewrite(run, model="erratic", settings=run.settings | {"model": {"_target_": "toys.Toy", "name": "erratic"}})
    report = lab.report()
    verdicts = report.tables["comparisons"].query("model_a == 'net'").set_index("model_b").verdict
    assert (verdicts["steady"], verdicts["erratic"]) == ("better", "cannot tell")
    assert "Likely worse: erratic." in report.text() and "cannot be told" not in report.text()


@pytest.mark.long
def test_a_loss_to_a_baseline_comes_first_even_where_chance_could_explain_it(lab):
    lab.run("fading", task={"stride": 20}, later=4.0), lab.run("persistence", task={"stride": 20})
    report, title = lab.report(), "fading won on validation, but lost to a baseline on test"
    lines = report.text(lab.folder / "report").splitlines()
    assert report.tables["comparisons"].verdict[0] == "cannot tell"
    assert lines[0] == f"{title}." and lines[-6].startswith("On test, fading lost to the baseline persistence")
    assert f"<h1>{title}</h1>" in page_of(lab)


@pytest.mark.parametrize(("share", "lost"), [(0.9, True), (0.9999, False)])
def test_any_baseline_counts_but_rounding_does_not(lab, share, lost):
    (net,), (zero,), _ = lab.run("net"), lab.run("zero"), lab.run("persistence")
    test = zero.metrics["test"] | {"rmse": share * net.score("test")}
    rewrite(zero, metrics=zero.metrics | {"test": test})
    assert ("net lost to the baseline zero" in said(lab)) is lost


def sparse(lab, rate=0.2):
    return replace(lab.panel(), target=np.random.default_rng(0).poisson(rate, (600, 3)).astype(float))


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("metric", "rate", "warned"), [("mae", 0.2, True), ("wape", 0.2, True), ("rmse", 0.2, False), ("mae", 9, False)]
)
def test_a_metric_that_makes_zero_win_is_named_with_a_better_one(lab, metric, rate, warned):
    for name in ("zero", "train_mean"):
        lab.run(name, panel=sparse(lab, rate), task={"metric": metric})
    report = lab.report()
    assert report.warnings == [MetricFavoursZero(metric, "zero", delivered=False)] * warned
    assert ("task.metric=rmse for expected totals" in report.text(lab.folder / "report")) is warned


def test_a_forecast_of_zeros_is_warned_of_whichever_model_gives_it(lab):
    lab.run("net", panel=sparse(lab), task={"metric": "mae"}, miss=-99.0)
    lab.run("train_mean", panel=sparse(lab), task={"metric": "mae"})
    assert lab.report().warnings == [MetricFavoursZero("mae", "net", delivered=True)]


@pytest.mark.parametrize("data", ["discontinued", "returns"])
def test_zero_is_a_fair_forecast_of_some_data(lab, data):
    target = np.random.default_rng(0).normal(size=(600, 3))
    if data == "discontinued":
        target = abs(target) * (np.arange(600) < 300)[:, None]
    for name in ("zero", "persistence"):
        lab.run(name, panel=replace(lab.panel(), target=target), task={"metric": "mae"})
    assert not lab.report().warnings


def test_the_warning_about_zeros_reaches_python(lab):
    frame = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=600), "y": sparse(lab).target[:, 0]})
    with pytest.warns(UserWarning, match="favours an all-zero forecast"):
        forecastlab.compare(frame, horizon=3, models=["zero", "train_mean"], settings={"task.metric": "mae", "jobs": 1})


def test_data_too_short_to_backtest_gets_the_stated_default(lab):
    for name in ("train_mean", "persistence"):
        lab.run(name, panel=lab.panel(rows=7))
    assert "persistence is the default where data is too short to backtest" in said(lab)
    assert pd.read_csv(lab.folder / "report/forecast.csv")["mean"][0] == pytest.approx(lab.panel(rows=7).target[-1, 0])


def test_forecasts_made_elsewhere_never_win_and_without_validation_are_not_ranked(lab):
    (full,), (partial,) = lab.run("theirs"), lab.run("test_only")
    lab.run("net", miss=1.0)
    external = of_class(full, "external")
    rewrite(full, settings=external, looks_ahead=False)
    rewrite(partial, settings=external, looks_ahead=False, metrics={"test": partial.metrics["test"]})
    report = lab.report()
    assert report.tables["leaderboard"]["rank"].tolist() == [1, 2, pd.NA] and len(report.tables["comparisons"]) == 3
    assert "The winner is net" in report.text(lab.folder / "report") and "theirs ranks higher" in report.text(
        lab.folder / "report"
    )


@pytest.mark.long
def test_warnings_about_data_models_and_pretraining_reach_the_terminal_and_the_page(lab):
    (run,) = lab.run("net", panel=lab.panel(warnings=("This split leaks.",)))
    metrics = run.metrics | {"test": run.metrics["test"] | {"coverage": 0.5}}
    rewrite(run, pretrained=True, warnings=(Text("It is no better than untrained."),), metrics=metrics)
    for text in (said(lab), page_of(lab)):
        assert all(
            words in text for words in ("split leaks", "net: It is no better", "may have seen", "held only 50.0%")
        )


def test_without_future_inputs_it_says_why_there_is_no_forecast(lab):
    lab.run("persistence", panel=lab.panel(future={"price": np.arange(600.0)[:, None]}))
    assert "data.future_path" in said(lab).splitlines()[-2]
    assert not (lab.folder / "report/forecast.csv").exists()


def test_a_study_of_failures_has_no_winner(lab):
    lab.run("broken", fails=True)
    assert "No run finished" in said(lab) and winner(lab.folder) == []


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("placebo_miss", "sentence"),
    [(1.0, "The graph helps"), (0.0, "The graph is not shown to help"), (-1.0, "The graph does not help")],
)
def test_the_graph_is_judged_against_its_placebos(lab, placebo_miss, sentence):
    for edges in ("real", "none", "reversed", "shuffled"):
        lab.run("net", (0, 1), lab.network(), edges=edges, miss=1.0, placebo_miss=placebo_miss)
    assert sentence in said(lab)
    assert list(pd.read_csv(lab.folder / "report/graph_value.csv").placebo) == ["none", "reversed", "shuffled"]


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("reason", ["the graph is symmetric", "net diffuses both ways"])
def test_reversing_is_left_out_where_it_is_no_placebo(lab, reason):
    panel = lab.network()
    if "symmetric" in reason:
        panel = replace(panel, graph=Graph(np.array([0, 1]), np.array([1, 0])))
    for edges in ("real", "none", "reversed", "shuffled"):
        (run,) = lab.run("net", panel=panel, edges=edges, placebo_miss=2.0)
        if "both ways" in reason:
            rewrite(run, settings=of_class(run, "diffusion"))
    assert f"Reversed edges are left out as a placebo, because {reason}." in said(lab)
    assert list(pd.read_csv(lab.folder / "report/graph_value.csv").placebo) == ["none", "shuffled"]


def test_beating_one_placebo_is_not_enough(lab):
    for edges, later in (("real", 0.0), ("none", 2.0), ("shuffled", 0.0)):
        (run,) = lab.run("net", panel=lab.network(), edges=edges, later=later)
        rewrite(run, settings=run.settings | {"model": {"name": "net", "edges": edges}})
    assert "chance could explain the difference from shuffled edges." in said(lab)
