"""A comparison, a what-if, a newer forecast and a score, read in a browser as a planner would. All data is made up."""

import re
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from forecastlab.cli.predict import predict
from forecastlab.cli.score import score
from forecastlab.runs.stored_run import open_run
from forecastlab.workflows.export import backtest_tables
from forecastlab.workflows.publish import publish
from tests.helpers import single_run, sweep
from tests.report.browsing import CUT_OFF, downloaded, numbers, numbers_in, rows, show, terms

pytestmark = pytest.mark.slow

WEEKS = pd.date_range("2022-01-03", periods=128, freq="W-MON")
END, HORIZON, PROMOTED = WEEKS[120], 6, WEEKS[122]
STORES, BRANDS = ["s101", "s10", "s2", "s3", "s4", "s5", "s6", "=s7"], {"b10": 400, "b1": 100, "b2": 200}
PAGES = ("plan/report/report.html", "promotion/forecast.html", "next/forecast.html", "check/score.html")
ROUNDED = {"rel": 0.006}  # to three digits


def sales():
    """A fifth off the price sells half as much again."""
    random = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([STORES, BRANDS, WEEKS], names=["store", "brand", "ds"]).to_frame(index=False)
    table["price"] = np.where((random.random(len(table)) < 0.15) & (table.ds != PROMOTED), 1.6, 2.0)
    name = table.store + "/" + table.brand
    level = table.brand.map(BRANDS) * np.where((name == "s6/b2") & (table.ds > WEEKS[85]), 2, 1)
    table["units"] = (level * np.where(table.price < 2, 1.5, 1) * random.gamma(25, 1 / 25, len(table))).round()
    table.loc[(name == "s3/b1") & (table.ds == WEEKS[40]), "units"] = 99_999
    late = (name == "s4/b1") & table.ds.between(WEEKS[118], WEEKS[119])
    ended, launch = (name == "s5/b1") & (table.ds > WEEKS[80]), (name == "s5/b2") & (table.ds < END)
    return table[~(late | ended | launch)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    table, folder = sales(), tmp_path_factory.mktemp("pages")
    keys = "data=table data.path=sales.csv data.future_path=prices.csv data.id=[store,brand] data.target=units"
    keys += f" data.future=price data.hierarchy=[brand] task.horizon={HORIZON} task.cumulative=true"
    with chdir(folder):
        table[table.ds < END].to_csv("sales.csv", index=False)
        table[table.ds >= END].drop(columns="units").to_csv("prices.csv", index=False)
        pd.DataFrame({"brand": ["b1"], "ds": [PROMOTED], "price": [1.6]}).to_csv("promotion.csv", index=False)
        fallen = table.units.where(table.ds < END, (table.units / 1.3).round())
        table.assign(units=fallen)[table.ds <= END].to_csv("later.csv", index=False)
        models = "model=zero,persistence,seasonal_naive,train_mean,ets"
        publish(sweep("sweep=compare", *keys.split(), models, "study.pictures=false", "out=plan")[0])
        predict(["run=plan", "what_if=promotion.csv", "out=promotion"])
        predict(["run=plan", "data.path=later.csv", "data.future_path=prices.csv", "task.cumulative=false", "out=next"])
        score(["run=plan", "data.path=later.csv", "out=check"])
    return folder


def table(folder, name):
    return pd.read_csv(folder / (name if "/" in name else f"plan/report/{name}"))


@pytest.fixture
def report(folder, opened):
    page = opened(folder / PAGES[0])
    expect(page.locator("#series-name")).to_have_text("All series")
    return page


def test_the_first_screen_has_the_forecast_last_year_the_error_and_the_simple_rule(folder, report):
    total = table(folder, "cumulative_totals.csv").query("level == 'total'").iloc[-1]
    level = table(folder, "levels.csv").iloc[0]
    forecast, earlier, miss, rule = terms(report, "#tiles").values()
    assert numbers_in(forecast) == pytest.approx([total["mean"], 80, total["q0.1"], total["q0.9"]], abs=0.51)
    year_ago = sales().query("ds >= @WEEKS[68] and ds < @WEEKS[74] and not (store == 's5' and brand == 'b1')")
    assert numbers_in(earlier)[0] == year_ago.units.sum()
    assert numbers_in(miss) == pytest.approx([level.mae, level.wape], abs=0.51)
    baselines = table(folder, "leaderboard.csv").query("baseline")
    assert baselines.model.iloc[0] in rule or baselines.sort_values("test_rmse").model.iloc[0] in rule
    assert report.locator("#chart").bounding_box()["y"] + report.locator("#chart").bounding_box()["height"] < 720
    assert "RMSE" not in report.inner_text("header") + report.inner_text("#explorer")


def test_every_level_is_totalled_over_the_whole_horizon_with_its_range(folder, report):
    totals = table(folder, "cumulative_totals.csv").groupby("brand", dropna=False).tail(1).fillna("All series")
    shown = rows(report, "#totals")[:4]
    assert [row[0] for row in shown] == ["All series", "b1", "b2", "b10"]
    for name, *cells in shown:
        own = totals[totals.brand == name].iloc[0]
        assert numbers_in(" ".join(cells)) == pytest.approx([own["mean"], own["q0.1"], own["q0.9"]], abs=0.51)
    report.click("#totals button:text-is('b2')")
    expect(report.locator("#series-name")).to_have_text("b2")
    by_week = table(folder, "totals.csv").query("brand == 'b2'")[["mean", "q0.1", "q0.9"]].to_numpy()
    assert np.array([numbers(row[1:4]) for row in rows(report, "#steps")]) == pytest.approx(by_week, rel=1e-4)


@pytest.mark.parametrize(("name", "file"), [("s2/b1", "cumulative.csv"), ("b10", "cumulative_totals.csv")])
def test_the_amount_that_is_enough_is_the_running_totals_quantile(folder, report, name, file):
    own = table(folder, file)
    own = own[(own.unique_id if "unique_id" in own else own.brand) == name].set_index("ds")
    show(report, name)
    for date, level in ((own.index[2], 0.9), (own.index[4], 0.5)):
        report.select_option("#enough-date", label=date), report.select_option("#enough-level", label=f"{level:.0%}")
        assert numbers([report.inner_text("#enough-amount")]) == pytest.approx([own.loc[date, f"q{level}"]], rel=1e-4)


def test_the_parts_of_a_forecast_add_up_and_find_the_planted_effect(folder, report):
    effects = table(folder, "effects.csv").merge(table(folder, "forecast.csv"))
    effects = effects.merge(table(folder, "./prices.csv").replace({"store": {"=s7": "'=s7"}})).query("not launch")
    assert (effects.usual + effects.effect_price).tolist() == pytest.approx(effects["mean"].tolist())
    cut = effects.query("price < 2")
    assert cut["mean"].sum() / cut.usual.sum() == pytest.approx(1.5, abs=0.08)
    assert not effects.query("price == 2").effect_price.any()
    show(report, name := cut.unique_id.iloc[0])
    own = effects[effects.unique_id == name][["usual", "effect_price", "mean"]].sum()
    assert numbers(value for _, value in rows(report, "#effects")) == pytest.approx(own.tolist(), **ROUNDED)
    assert "no proof of cause" in report.inner_text("#why")


def test_the_series_that_need_a_look_are_listed_and_carry_their_warning(report):
    listed = dict(text.split(" ", 1) for text in report.locator("#looks li").all_inner_texts())
    reasons = {
        "s3/b1": f"99,999 on {WEEKS[40].date()}",
        "s4/b1": f"nothing since {WEEKS[117].date()}",
        "s5/b1": "has no forecast",
        "s5/b2": "has no history",
        "s6/b2": "above the same period a year earlier",
    }
    assert len(listed) <= 10
    for name, reason in reasons.items():
        report.click(f"#looks button:text-is('{name}')")
        expect(report.locator("#series-name")).to_have_text(name)
        assert reason in listed[name] and reason in report.inner_text("#series-cautions")


def test_the_backtest_is_drawn_on_every_scored_week(folder, report):
    run = open_run(folder / "plan" / table(folder, "seeds.csv").run[0])
    scored = pd.concat(backtest_tables(run)).query("unique_id == 's2/b1'").astype({"ds": str})
    show(report, "s2/b1")
    drawn = downloaded(report, "#download-series").dropna(subset="backtest")
    assert set(drawn.ds) == set(scored.ds)
    for week in drawn.itertuples():
        assert np.isclose(scored[scored.ds == week.ds]["mean"], week.backtest, rtol=1e-5).any()


def test_the_search_prefers_an_exact_match_and_says_when_there_is_none(report):
    show(report, "s101/b1", typed="s101 b1")
    assert report.locator("#matches button").all_inner_texts() == ["s101/b1", "s101/b10"]
    report.reload()
    expect(report.locator("#series-name")).to_have_text("s101/b1")
    report.fill("#search", "/b2")
    expect(report.locator("#matches button").nth(1)).to_have_text("s2/b2")
    assert report.locator("#matches button").all_inner_texts()[-2:] == ["s10/b2", "s101/b2"]
    report.fill("#search", "s999")
    assert (
        "No match" in report.inner_text("#no-match") and report.is_hidden("#chart") and report.is_hidden("#series-name")
    )


def test_the_table_of_models_is_in_the_order_that_it_explains_and_agrees_with_the_words(folder, report):
    shown, scores = (
        rows(report, "#leaderboard"),
        table(folder, "leaderboard.csv").sort_values("test_rmse", kind="stable"),
    )
    assert [row[0].split()[0] for row in shown] == scores.model.tolist()
    assert numbers(row[1] for row in shown) == pytest.approx(scores.test_rmse.tolist(), rel=1e-4)
    text, verdicts = report.inner_text("#leaderboard"), [row[2] for row in shown]
    assert "ordered by each model's RMSE on test" in text
    first_worse = verdicts.index("worse") if "worse" in verdicts else len(verdicts)
    assert set(verdicts[first_worse:]) <= {"worse", "likely worse"}
    unbeaten = [row for row in shown if "baseline" in row[0] and row[2] != "worse"]
    assert not (unbeaten and "lead over the baselines is real" in text)


def test_a_what_if_names_the_change_and_its_lift_and_draws_both_plans(folder, opened):
    page, change = opened(folder / PAGES[1]), table(folder, "promotion/what_if.csv")
    promoted = change[(change.brand == "b1") & (change.ds == str(PROMOTED.date()))]
    lift = promoted.change.sum() / promoted.base.sum()
    assert lift == pytest.approx(0.5, abs=0.08) and f"{lift:+.1%}" in page.inner_text("h1")
    assert f"price from 2 to 1.6 for 7 series of brand b1, in the week of {PROMOTED.date()}" in page.inner_text(
        "header"
    )
    expect(page.locator("#series-name")).to_have_text(re.compile("/b1$"))
    own = change[change.unique_id.str.removeprefix("'") == page.inner_text("#series-name")]
    drawn = downloaded(page, "#download-series").tail(HORIZON)
    assert drawn[["base", "mean"]].to_numpy() == pytest.approx(own[["base", "mean"]].to_numpy(), rel=1e-5)
    assert page.is_visible(".key.base") and page.is_visible(".key.forecast")
    totals = {row[0]: numbers(row[1:4]) for row in rows(page, "#what-if") if len(row) == 5}
    for name, part in (("All series", change), ("b1", change[change.brand == "b1"])):
        assert totals[name] == pytest.approx(part[["base", "mean", "change"]].sum().tolist(), abs=0.51)


def test_a_score_draws_what_happened_weighs_the_bias_and_has_the_reports_baseline(folder, opened):
    page, scored = opened(folder / PAGES[3]), table(folder, "check/rows.csv")
    bias = scored["mean"].sum() / scored.y.sum() - 1
    assert bias > 0.1 and f"{bias:.1%} too high" in page.inner_text("h1")
    assert "No need to fit again" not in page.inner_text("body")
    expect(page.locator("#series-name")).to_have_text("All series")
    assert page.is_visible("#chart canvas")
    assert numbers(rows(page, "#steps")[0][1:]) == pytest.approx([scored["mean"].sum(), scored.y.sum()], rel=1e-4)

    baseline = table(folder, "leaderboard.csv").query("baseline").model.iloc[0]
    assert baseline != "seasonal_naive" and f"simple rule {baseline}" in page.inner_text("header")
    run = open_run(folder / "plan" / table(folder, "seeds.csv").set_index("model").run[baseline])
    both = scored.merge(run.forecast(), on=["unique_id", "ds"], suffixes=("", "_of_rule")).query("store != 's5'")
    assert both.baseline.tolist() == pytest.approx(both.mean_of_rule.tolist())


def test_a_forecast_is_set_beside_the_last_one_only_on_the_dates_that_they_share(tmp_path):
    days = pd.date_range("2024-01-01", periods=147)
    weekly = pd.DataFrame({"ds": days, "y": np.where(days.day_of_week == 6, 300, 100)})
    with chdir(tmp_path):
        weekly[:140].to_csv("old.csv", index=False), weekly.to_csv("new.csv", index=False)
        weekly.assign(y=weekly.y * np.where(weekly.index > 135, 2, 1))[:143].to_csv("doubled.csv", index=False)
        run = single_run("data=table", "data.path=old.csv", "model=seasonal_naive", "task.horizon=7", "out=plan")
        for name in ("new", "doubled"):
            predict([f"run={run.folder}", f"data.path={name}.csv", f"out={name}"])
    assert "the last forecast" not in (tmp_path / "new/forecast.html").read_text()
    assert "100% above the last forecast" in (tmp_path / "doubled/forecast.html").read_text()


def test_a_newer_forecast_has_running_totals_that_no_key_asked_for(folder, opened):
    page, forecast = opened(folder / PAGES[2]), table(folder, "next/forecast.csv").query("unique_id == 's2/b10'")
    assert not (folder / "next/cumulative.csv").exists()
    show(page, "s2/b10")
    total, _, low, high = numbers_in(next(iter(terms(page, "#tiles").values())))
    assert total == pytest.approx(forecast["mean"].sum(), abs=0.51)
    assert forecast["q0.1"].sum() <= low < total < high <= forecast["q0.9"].sum()


@pytest.mark.parametrize("file", PAGES)
def test_no_term_goes_unexplained_and_nothing_is_clipped_on_a_phone_or_on_paper(folder, opened, file):
    page = opened(folder / file, 390)
    page.wait_for_selector("#readout dd")
    text = page.inner_text("body")
    assert not re.search(r"Promised|Its 95%|\borigins?\b|\b[Ss]teps?\b", text)
    for term, meaning in {"MAE": "mean absolute error", "MASE": "scaled error", "RMSE": "root mean squared"}.items():
        assert term not in text or meaning in text
    assert page.evaluate(CUT_OFF) == []
    page.set_viewport_size({"width": 688, "height": 900}), page.emulate_media(media="print")  # A4 within its margins
    assert page.evaluate(CUT_OFF) == []
