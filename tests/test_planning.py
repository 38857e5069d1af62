"""What a planner does with a forecast, from Python and from the command line."""

import pickle
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import holidays
import numpy as np
import openpyxl
import pandas as pd
import pytest

import forecastlab
from benchmarks.manual import blocks
from forecastlab import UserError
from forecastlab.cli.main import command
from forecastlab.cli.predict import predict
from forecastlab.cli.score import score
from forecastlab.workflows.export import export
from forecastlab.workflows.publish import publish
from tests.helpers import single_run, sweep

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WEEKS = pd.date_range("2022-01-03", periods=110, freq="W-MON")
END, KEYS = WEEKS[100], ["unique_id", "ds"]
EVIL = "=cmd|'<script>alert(1)</script>"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shops(seed=0):
    """Nine shops of three kinds in two regions. A unit of price costs 30 units of sales."""
    random = np.random.default_rng(seed)
    table = pd.MultiIndex.from_product([range(9), WEEKS], names=KEYS).to_frame(index=False)
    table["kind"] = np.array(["kiosk", "shop", "market"])[table.unique_id % 3]
    table["region"] = np.where(table.unique_id < 5, "north", EVIL)
    table["price"] = np.where(table.ds < END, random.uniform(2, 4, len(table)).round(2), 3.0)
    level = table.kind.map({"kiosk": 100, "shop": 400, "market": 2000})
    return table.assign(y=level - 30 * (table.price - 3) + random.normal(0, 5, len(table)))


SHOPS = shops()
PAST, COMING = SHOPS[SHOPS.ds < END], SHOPS[SHOPS.ds >= END].drop(columns="y")
ASKED = {"data.future": "price", "data.static": "kind", "data.hierarchy": ["region"], "task.cumulative": True}


def run(model="linear", table=PAST, future=COMING, out=None, **settings):
    return forecastlab.run(table, model, horizon=4, future=future, settings=ASKED | settings, out=out)


@pytest.fixture(scope="module")
def linear():
    return run()


def assert_adds_up(forecast, totals, regions):
    by_region = forecast.groupby([forecast.unique_id.map(regions), "ds"])["mean"].sum()
    assert totals.query("level == 'region'").set_index(["region", "ds"])["mean"].to_dict() == pytest.approx(
        by_region.to_dict(), rel=1e-12
    )
    assert totals.query("level == 'total'")["mean"].tolist() == pytest.approx(
        forecast.groupby("ds")["mean"].sum().tolist()
    )


def test_totals_and_running_totals_add_up_in_a_run_and_from_newer_data(linear):
    for made in (linear, linear.plan(SHOPS[SHOPS.ds < WEEKS[103]], future=COMING)):
        assert list(made.totals) == ["level", "region", "ds", "mean", "q0.1", "q0.5", "q0.9"]
        assert_adds_up(made.forecast, made.totals, SHOPS.groupby("unique_id").region.first())
        assert made.cumulative[KEYS].equals(made.forecast[KEYS])
        assert made.cumulative["mean"].to_numpy() == pytest.approx(made.forecast.groupby("unique_id")["mean"].cumsum())
    again = linear.plan(PAST, future=COMING)
    pd.testing.assert_frame_equal(again.cumulative, linear.cumulative)
    pd.testing.assert_frame_equal(again.totals, linear.totals)


def test_a_levels_scores_equal_those_of_the_summed_backtest(linear):
    test = linear.backtest.query("split == 'test'")
    sums = test.groupby([test.unique_id < 5, "cutoff", "ds"])[["y", "mean"]].sum()
    levels = linear.levels.set_index("level")
    assert levels.at["region", "summed_mae"] == pytest.approx(abs(sums.y - sums["mean"]).mean())
    assert levels.at["series", "summed_rmse"] == pytest.approx(linear.scores.at["test", "rmse"])


def test_a_trend_that_only_the_total_shows_is_reconciled_into_the_series():
    random = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([range(40), WEEKS[:100]], names=KEYS).to_frame(index=False)
    table["y"] = 100 + 0.5 * np.tile(np.arange(100), 40) + random.normal(0, 15, len(table))
    table["region"] = np.where(table.unique_id < 20, "a", "b")
    made = forecastlab.run(table, "train_mean", horizon=4, settings={"data.hierarchy": "region"})
    assert (made.levels.mae < made.levels.summed_mae).all() and "were moved 100%" in made.notes[-1]
    assert made.forecast["mean"].mean() > 135  # the training rows' mean is 117, and the truth 151
    assert_adds_up(made.forecast, made.totals, table.groupby("unique_id").region.first())


@pytest.mark.long
def test_running_totals_are_added_to_a_finished_run_and_survive_a_refit():
    first = run(out="study", **{"task.cumulative": False})
    with pytest.raises(UserError, match=r"task\.cumulative"):
        first.cumulative  # noqa: B018
    backtest = (first.folder / "backtest.safetensors").stat().st_mtime
    second = run(out="study", refit=True)
    assert second.folder == first.folder and (first.folder / "backtest.safetensors").stat().st_mtime == backtest
    assert second.cumulative["mean"][::4].tolist() == second.forecast["mean"][::4].tolist()
    assert len(second.notes) == len(set(second.notes)) == 2


def test_data_too_short_for_a_backtest_still_has_wide_enough_totals():
    made = run("persistence", PAST[PAST.ds >= WEEKS[92]])
    for table in (made.totals, made.cumulative):
        assert (table["q0.9"] - table["q0.1"] > 20).all()


def test_a_run_away_from_its_study_forecasts_and_says_why_it_has_no_totals(linear):
    shutil.copytree(linear.folder, "alone/run")
    made = forecastlab.load("alone/run").plan(PAST, future=COMING)
    assert len(made.forecast) == 36 and "no totals or running totals" in " ".join(made.warnings)


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        (
            lambda table: table.assign(region=table.region.mask(table.index == 7, "south")),
            {},
            "0 has two values of region.*north.*south",
        ),
        (lambda table: table.assign(region=table.region.mask(table.unique_id == 3)), {}, "Series 3 has no region"),
        (lambda table: table, {"data.hierarchy": "regoin"}, "no column regoin"),
        (lambda table: table, {"data.holidays": "Narnia"}, "Narnia names no country"),
        (lambda table: table, {"data.holidays": "region"}, "The region of series 0, north, names no country"),
        (
            lambda table: table.rename(columns={"region": "level"}),
            {"data.hierarchy": "level"},
            "totals.csv uses itself",
        ),
    ],
)
def test_a_faulty_grouping_names_its_cause(change, settings, cause):
    with pytest.raises(UserError, match=cause):
        run(table=change(PAST), **settings)


def test_a_groups_name_may_differ_in_case_or_stand_on_one_row_only(linear):
    region = PAST.region.mask(PAST.ds == WEEKS[3], PAST.region.str.upper()).mask(PAST.ds > WEEKS[5])
    pd.testing.assert_frame_equal(run(table=PAST.assign(region=region)).totals, linear.totals)


def test_a_what_if_recovers_the_planted_effect_on_the_rows_that_it_names(linear):
    cheaper = pd.DataFrame({"unique_id": [2, 2], "ds": WEEKS[101:103], "price": 2.5})
    made = linear.plan(PAST, what_if=cheaper)
    changed = made.what_if.query("change != 0")
    assert changed[KEYS].to_numpy().tolist() == cheaper[KEYS].to_numpy().tolist() and not made.warnings
    assert changed.change.tolist() == pytest.approx([15, 15], rel=0.2)
    assert made.what_if.base.tolist() == pytest.approx(linear.forecast["mean"].tolist())

    whole_plan = COMING.set_index(KEYS)
    whole_plan.update(cheaper.set_index(KEYS))
    pd.testing.assert_frame_equal(linear.plan(PAST, future=whole_plan.reset_index()).what_if, made.what_if)


def test_a_what_if_that_cannot_be_trusted_is_warned_of(linear):
    for_all = pd.DataFrame({"ds": WEEKS[100:104], "price": 0.5, "display": 1})
    said = " ".join(linear.plan(PAST, what_if=for_all).warnings)
    assert "36 coming values of price lie outside the range" in said and "ignores display" in said
    assert "those of the base plan" in linear.plan(PAST, what_if=COMING).warnings[0]
    with pytest.raises(UserError, match="none of its known-future columns"):
        linear.plan(PAST, what_if=for_all.drop(columns="price"))
    with pytest.warns(UserWarning, match="train_mean ignores price"):
        run("train_mean").predict(PAST, future=COMING)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("in_the_history", [False, True])
def test_a_launch_is_forecast_from_its_like_and_flagged(linear, in_the_history):
    launch = pd.DataFrame({"unique_id": 77, "ds": WEEKS[102:104], "kind": "market", "region": "north", "price": 3.0})
    table, future = (pd.concat([PAST, launch]), COMING) if in_the_history else (PAST, pd.concat([COMING, launch]))
    for made in (run(table=table, future=future), linear.plan(table, future=future)):
        own, others = made.forecast.query("launch"), made.forecast.query("not launch")
        assert own[KEYS].to_numpy().tolist() == launch[KEYS].to_numpy().tolist()
        assert own["mean"].tolist() == pytest.approx([2000, 2000], rel=0.05)
        assert (own["q0.1"] < 1200).all() and (own["q0.9"] > 3000).all()
        assert others["mean"].tolist() == pytest.approx(linear.forecast["mean"].tolist(), rel=1e-3)
        assert "(77) are launches" in " ".join(made.warnings) and "ended" not in " ".join(made.warnings)
        assert_adds_up(made.forecast, made.totals, pd.concat([PAST, launch]).groupby("unique_id").region.first())
        assert made.plot(77).axes[0].get_title(loc="left") == "77"


def test_a_launch_needs_no_covariate_and_takes_after_the_parts_of_its_id():
    cells = pd.MultiIndex.from_product(
        [["s", "m", "l"], ["a", "b", "c", "d"], WEEKS[:104]], names=["shop", "item", "ds"]
    )
    table = cells.to_frame(index=False)
    table["y"] = table.shop.map({"s": 1, "m": 3, "l": 10}) * table["item"].map({"a": 5, "b": 10, "c": 20, "d": 70})
    table["region"], new = table.shop.map({"s": "x", "m": "x", "l": "z"}), (table.shop == "l") & (table["item"] == "d")
    future = table[new & (table.ds >= END)][["shop", "item", "ds"]]
    settings = {"data.id": ["shop", "item"], "data.hierarchy": "region"}
    made = forecastlab.run(table[~new & (table.ds < END)], "persistence", horizon=4, future=future, settings=settings)
    assert made.forecast.query("launch")["mean"].tolist() == pytest.approx([700] * 4, rel=0.1)
    assert made.totals.query("region == 'z'")["mean"].tolist() == pytest.approx([1050] * 4, rel=0.1)


@pytest.mark.parametrize(
    ("model", "serves"), [("lightgbm", "lightgbm"), ("linear", "ets, theta"), ("ridge", "ets, theta")]
)
def test_a_series_that_is_new_at_predict_gets_a_model_that_can_serve_it(model, serves):
    young = SHOPS[(SHOPS.unique_id == 1) & (SHOPS.ds >= WEEKS[80])].assign(unique_id=50)
    table, future = pd.concat([PAST, young[young.ds < END]]), pd.concat([COMING, young[young.ds >= END]])
    made = run(model, **{"task.cumulative": False, "data.hierarchy": None}).plan(table, future=future)
    assert f"(50) are new, and are forecast by {serves}," in " ".join(made.warnings)
    assert made.forecast.query("unique_id == 50")["mean"].tolist() == pytest.approx([400] * 4, abs=12)


def test_the_score_equals_a_merge_in_pandas(linear):
    newer = SHOPS[SHOPS.ds < WEEKS[103]].assign(
        y=lambda table: table.y + 80 * ((table.unique_id == 6) & (table.ds >= END))
    )
    newer = newer.drop(index=newer.index[-1])
    both = linear.forecast.merge(newer, on=KEYS).assign(error=lambda table: table["mean"] - table.y)
    both["inside"], both["size"] = both.y.between(both["q0.1"], both["q0.9"]), both.error.abs()
    both["naive"] = abs(both.y - both.merge(SHOPS.assign(ds=SHOPS.ds + pd.Timedelta(weeks=52)), on=KEYS).y_y)
    expected = both.groupby("unique_id")[["size", "error", "inside", "naive"]].mean()

    card = linear.score(newer)
    series = card.series.set_index("unique_id")
    assert series.sort_index()[["mae", "bias", "coverage", "baseline_mae"]].to_numpy() == pytest.approx(
        expected.to_numpy()
    )
    assert (
        series.index[0] == 6
        and series.went_wrong.sum() == 1
        and card.overall["mae"] == pytest.approx(both["size"].mean())
    )
    by_series = linear.backtest.query("split == 'test'").eval("abs(y - mean)").groupby(linear.backtest.unique_id).mean()
    assert linear.score(SHOPS).series.set_index("unique_id").backtest_mae.to_dict() == pytest.approx(
        by_series.to_dict()
    )


def test_the_score_says_when_to_fit_again(linear):
    assert not linear.score(SHOPS).fit_again and "No need to fit again" in repr(linear.score(SHOPS))
    assert linear.score(SHOPS.assign(y=SHOPS.y + 20 * (SHOPS.ds >= END))).fit_again


def test_errors_of_the_usual_size_that_all_point_one_way_are_a_reason_to_fit_again():
    noisy = SHOPS.assign(y=np.random.default_rng(0).gamma(9, 100 / 9, len(SHOPS)))
    result = forecastlab.run(noisy[noisy.ds < END][[*KEYS, "y"]], "train_mean", horizon=8)
    card = result.score(noisy.assign(y=noisy.y / 1.19))
    assert card.overall["mae"] < 1.2 * card.overall["backtest_mae"]
    assert card.fit_again and "too high" in repr(card) and not result.score(noisy).fit_again


@pytest.mark.slow
def test_a_holidays_effect_stands_on_its_own_date_only():
    days = pd.date_range("2021-01-01", "2024-05-02")  # it ends just after a holiday, and the next is on 9 May
    closed = days.isin(pd.to_datetime(list(holidays.country_holidays("DE", years=range(2021, 2025)))))
    values = np.where(closed, 40, 100) + np.random.default_rng(0).normal(0, 2, len(days))
    pd.DataFrame({"ds": days, "y": values}).to_csv("daily.csv", index=False)
    keys = ["data=table", "data.path=daily.csv", "data.holidays=DE", "task.horizon=10", "model=ets", "out=plan"]
    predict([f"run={single_run(*keys).folder}", "out=next"])
    effects = pd.read_csv("next/effects.csv", index_col="ds")
    assert effects.holidays["2024-05-09"] == pytest.approx(-60, abs=3)
    assert effects.holidays.drop("2024-05-09").abs().max() < 2 and effects.usual.between(96, 104).all()


def test_a_launch_that_misses_is_no_reason_to_fit_again():
    launch = COMING[COMING.unique_id == 0].assign(unique_id=99)
    card = run(future=pd.concat([COMING, launch])).score(pd.concat([SHOPS, launch.assign(y=9000.0)]))
    assert card.series.mae.max() > 5000 and not card.fit_again
    assert (
        f"Without 1 new series, the average miss per series and week was {card.series.mae.nsmallest(9).mean():.3g},"
        in repr(card)
    )


def test_one_week_of_actual_values_alone_can_be_scored(linear):
    week = SHOPS[SHOPS.ds == WEEKS[101]][["ds", "y", "unique_id"]]
    expected = abs(linear.forecast.merge(week, on=KEYS).eval("mean - y")).mean()
    assert linear.score(week).overall["mae"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("newer", "cause"),
    [
        (PAST, "no overlap.*to 2023-11-27.*2023-12-04 to 2023-12-25"),
        (SHOPS.assign(unique_id=SHOPS.unique_id + 100), "no overlap.*its series are 100"),
        (SHOPS.assign(ds=END + (SHOPS.ds - END) / 7), "frequency D, and the forecast has W-MON"),
    ],
)
def test_newer_data_that_cannot_score_the_forecast_names_its_cause(linear, newer, cause):
    with pytest.raises(UserError, match=cause):
        linear.score(newer)


def compare(rows, *more):
    SHOPS[SHOPS.ds < WEEKS[rows]].to_csv("sales.csv", index=False)
    COMING.to_csv("prices.csv", index=False)
    keys = "sweep=compare data=table data.path=sales.csv data.future_path=prices.csv data.future=price task.horizon=4"
    arguments = [*keys.split(), "model=persistence,linear", "study.pictures=false", "out=plan", *more]
    (study,) = sweep(*arguments)
    return publish(study).report


@pytest.mark.long
@pytest.mark.slow
def test_the_weekly_routine_names_tasks_by_date_and_scores_the_last_forecast():
    compare(100)
    delivered = pd.read_csv("plan/report/forecast.csv", parse_dates=["ds"])
    report = compare(102)
    assert report.tables["leaderboard"].task.unique().tolist() == ["sales.csv to 2023-12-11", "sales.csv to 2023-11-27"]
    assert pd.read_csv("plan/report/forecast.csv").ds.min() == "2023-12-18" and report.text().count("Task: ") == 1

    both = delivered.merge(SHOPS[SHOPS.ds < WEEKS[102]], on=KEYS)
    expected = abs(both.y - both["q0.5"]).groupby(both.unique_id).mean().to_dict()
    score(["run=plan", "data.path=sales.csv", "out=check"])  # the newest forecast starts after this file
    for file in ("plan/report/score.csv", "check/series.csv"):
        assert pd.read_csv(file, index_col="unique_id").mae.to_dict() == pytest.approx(expected)
    assert "How the last forecast did" in Path("plan/report/report.html").read_text()

    SHOPS.to_csv("later.csv", index=False)
    predict(["run=plan", "data.future_path=prices.csv", "out=next"])
    score(["run=next", "data.path=later.csv", "out=check"])
    both = pd.read_csv("next/forecast.csv", parse_dates=["ds"]).merge(SHOPS, on=KEYS)
    assert pd.read_csv("check/series.csv").mae.mean() == pytest.approx(abs(both.y - both["q0.5"]).mean())


@pytest.mark.long
@pytest.mark.slow
def test_the_report_and_the_workbook_hold_the_plan_and_keep_text_as_text():
    compare(100, "data.hierarchy=[region]", "task.cumulative=true", "task.paths=20", "data.static=kind")
    page, gains = Path("plan/report/report.html").read_text(), pd.read_csv("plan/report/covariates.csv", index_col=0)
    assert all(f'id="{part}"' in page for part in ("enough", "totals", "covariates"))
    assert "no proof of cause" in page and "<script>alert" not in page
    assert gains.gain["price"] > 0.5 and not gains.used["kind"]
    assert f"'{EVIL}" in pd.read_csv("plan/report/totals.csv").region.tolist()

    for _ in range(2):
        export(Path("plan"), Path("plan.xlsx"))
    sheets, best = pd.read_excel("plan.xlsx", sheet_name=None, engine="calamine"), forecastlab.load("plan")
    assert (
        " ".join(sheets)
        == "forecast cumulative totals cumulative_totals levels covariates effects leaderboard backtest"
    )
    pd.testing.assert_frame_equal(pd.read_parquet("plan/report/paths.parquet"), best.paths(20))
    pd.testing.assert_frame_equal(sheets["totals"], best.totals, check_dtype=False)
    book = openpyxl.load_workbook("plan.xlsx")
    assert {cell.data_type for cell in book["totals"]["B"] if cell.value == EVIL} == {"s"}
    book.save("plan.xlsx")
    with pytest.raises(UserError, match="saved since"):
        export(Path("plan"), Path("plan.xlsx"))
    assert export(Path("plan"), Path("backtest.csv")) == len(best.backtest) == len(sheets["backtest"])


def test_a_workbook_as_out_is_refused_with_the_command_that_makes_one():
    done = subprocess.run(
        [sys.executable, "-m", "forecastlab", "model=zero", "out=plan.xlsx"], capture_output=True, text=True
    )
    assert done.returncode and "forecastlab.export plan plan.xlsx" in done.stderr and not Path("plan.xlsx").exists()
    with pytest.raises(UserError, match="names a folder"):
        predict(["run=plan", "out=next.xlsx"])


@pytest.mark.long
@pytest.mark.slow
def test_a_comparison_survives_pickling_when_its_folder_is_gone():
    models = ["persistence", "linear"]
    best = forecastlab.compare(PAST, horizon=4, future=COMING, models=models, settings=ASKED, out="study")
    pickled, expected = pickle.dumps(best), best.winner.predict(PAST, future=COMING)
    assert pickle.loads(pickled).winner.folder == best.winner.folder
    shutil.rmtree("study")
    copy = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    pd.testing.assert_frame_equal(copy.winner.predict(PAST, future=COMING), expected)
    assert copy.report.is_file() and copy.leaderboard.equals(best.leaderboard) and len(copy.totals) == 12
    assert copy.plot()._repr_png_().startswith(b"\x89PNG")

    plan = pickle.loads(pickle.dumps(copy.winner.plan(PAST, future=COMING)))
    for shown in (copy, copy.winner, plan):
        html = shown._repr_html_()
        assert "</table>" in html and "&lt;script&gt;" in html and "<script" not in html and "<style" not in html
    assert "Usual miss" in pickle.loads(pickle.dumps(plan.score(SHOPS)))._repr_html_()


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2024-02-10", periods=54, tz="Europe/Berlin"),
        pd.date_range("2024-10-25", periods=54, freq="h", tz="Europe/Berlin", unit="ns"),
        pd.date_range("2024-02-10", periods=54, tz="UTC", unit="s"),
        *(pd.period_range("2015-01", periods=54, freq=freq) for freq in ("M", "W", "Q-MAR", "D")),
    ],
    ids=lambda times: str(times.dtype),
)
def test_the_forecast_merges_with_a_frame_whose_dates_have_a_zone_or_are_periods(times):
    table = pd.DataFrame({"unique_id": 1, "ds": times, "y": np.arange(54.0)})
    made = forecastlab.run(table[:50], "persistence", horizon=4)
    assert made.forecast.merge(table, on=KEYS).y.tolist() == [50, 51, 52, 53]
    assert made.predict(table[:52]).merge(table, on=KEYS).y.tolist() == [52, 53]
    assert len(made.backtest.merge(table, on=KEYS)) == len(made.backtest) and made.score(table).overall["mae"] == 2.5


@pytest.mark.long
@pytest.mark.slow
def test_the_guide_to_planning_stock_runs(capsys):
    """With fewer models. benchmarks/manual.py runs every guide as it stands."""
    exec(blocks("tutorial.md")[0].text, {})
    for block in blocks("plan-stock.md"):
        if block.language == "python":
            exec(block.text, {})
        elif "export" in (words := shlex.split(block.text.replace("\\\n", " ")))[2]:
            export(*map(Path, words[3:]))
        else:
            command([*words[1:], "model=seasonal_naive,linear", "study.pictures=false"])
    assert "safety stock" in capsys.readouterr().out and Path("plan.xlsx").is_file()
    needed = pd.read_csv("plan/report/cumulative.csv").query("ds == '2025-04-20' and product == 'orange'")
    recent = pd.read_csv("sales.csv").query("date > '2025-03-23' and product == 'orange'")
    assert needed["mean"].sum() == pytest.approx(recent.units.sum(), rel=0.15)


def test_totals_are_reconciled_beside_a_planned_promotion():
    random = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([range(40), WEEKS[:104]], names=KEYS).to_frame(index=False)
    table["deal"] = np.where(table.ds < END, random.random(len(table)) < 0.2, table.ds == WEEKS[101]) * 1
    usual = 100 + 0.5 * np.tile(np.arange(104), 40)
    table["y"] = (usual + random.normal(0, 15, len(table))) * (1 + table.deal)
    past, coming = table[table.ds < END], table[table.ds >= END].drop(columns="y")
    settings = {"data.future": "deal", "data.hierarchy": [], "task.rolling": True}
    made = forecastlab.run(past, "train_mean", horizon=4, future=coming, settings=settings)
    assert "were moved 100%" in made.notes[-1]
    by_week = made.totals["mean"].to_numpy()
    assert by_week[0] > 40 * 130 and by_week[1] / by_week[0] == pytest.approx(2, rel=0.05)
    change = made.plan(past, what_if=coming[:1].assign(deal=1)).what_if.change
    assert change[0] > 100 and not change[1:].any()


def test_a_local_model_responds_to_a_price_in_a_single_run():
    change = run("theta").plan(PAST, what_if=COMING.assign(price=2.5)).what_if.change
    assert change.tolist() == pytest.approx([15] * 36, rel=0.15)


@pytest.mark.parametrize("in_the_history", [False, True])
def test_a_launch_responds_to_its_own_price_and_to_a_what_if(in_the_history):
    random = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([list("abcdefgh"), WEEKS[:104]], names=KEYS).to_frame(index=False)
    table["price"] = table.unique_id.map({"g": 1.2, "h": 2.4}).fillna(pd.Series(random.uniform(1, 3, len(table))))
    table["y"] = np.where(table.ds < END, random.poisson(400 * table.price**-2), np.nan)
    table = table[(table.unique_id < "g") | (table.ds >= END)]
    past, coming = (
        (table, None) if in_the_history else (table[table.ds < END], table[table.ds >= END].drop(columns="y"))
    )
    made = forecastlab.run(past, "theta", horizon=4, future=coming, settings={"data.future": "price"})
    assert made.forecast.groupby("unique_id")["mean"].mean()[["g", "h"]].tolist() == pytest.approx([278, 69], rel=0.1)
    dearer = pd.DataFrame({"unique_id": ["g"], "ds": [END], "price": [2.4]})
    plan = made.plan(past, what_if=dearer)
    assert plan.what_if.query("change != 0")["mean"].tolist() == pytest.approx([69], rel=0.1)
    assert "ignore" not in " ".join(plan.warnings) and "base plan" not in " ".join(plan.warnings)
    for_all = made.plan(past, what_if=dearer.drop(columns="unique_id")).what_if
    assert for_all.query("ds == @END")["mean"].tolist() == pytest.approx([69] * 8, rel=0.15)


def test_paths_agree_with_every_table_of_a_run_and_of_a_prediction(linear):
    for made in (linear, linear.plan(SHOPS[SHOPS.ds < WEEKS[103]], future=COMING)):
        paths = made.paths(2000)
        assert list(paths) == ["path", *KEYS, "y"] and len(paths) == 2000 * len(made.forecast)
        total = paths.groupby(["path", "ds"], as_index=False).y.sum()
        pairs = [
            (made.forecast, paths),
            (made.cumulative, paths.assign(y=paths.groupby(["path", "unique_id"]).y.cumsum())),
            (made.totals.query("level == 'total'"), total),
            (made.cumulative_totals.query("level == 'total'"), total.assign(y=total.groupby("path").y.cumsum())),
        ]
        for table, values in pairs:
            both = values.merge(table)
            below = (
                both[["q0.1", "q0.5", "q0.9"]].gt(both.y, axis=0).groupby([both[key] for key in KEYS if key in both])
            )
            assert abs(below.mean() - [0.1, 0.5, 0.9]).max(axis=None) < 0.035
            assert both.y.mean() == pytest.approx(table["mean"].mean(), rel=1e-3)
    assert linear.paths(3).equals(linear.paths(3)) and not linear.paths(3).equals(linear.paths(3, seed=1))


@pytest.mark.long
def test_paths_are_written_for_a_finished_run_and_for_newer_data():
    first = run(out="study")
    for count in (5, 3):
        again = run(out="study", **{"task.paths": count})
        assert again.folder == first.folder and pd.read_parquet(again.folder / "paths.parquet").path.nunique() == count
    PAST.to_csv("sales.csv", index=False)
    COMING.to_csv("prices.csv", index=False)
    predict(["run=study", "data.path=sales.csv", "data.future_path=prices.csv", "task.paths=2", "out=next"])
    assert len(pd.read_parquet("next/paths.parquet")) == 2 * 36


@pytest.mark.parametrize(("count", "cause"), [(0, "from 1"), (2.5, "whole number"), (10**9, "the limit is")])
def test_a_wrong_number_of_paths_is_refused(linear, count, cause):
    with pytest.raises(UserError, match=cause):
        linear.paths(count)


def test_a_what_if_may_name_a_group_and_keeps_the_runs_launches():
    launch = pd.DataFrame({"unique_id": 77, "ds": WEEKS[102:104], "kind": "market", "region": EVIL, "price": 3.0})
    made, cheaper = run(future=pd.concat([COMING, launch])), pd.DataFrame({"ds": WEEKS[100:101], "price": 2.5})
    plan = made.plan(PAST, what_if=cheaper.assign(region="NORTH"))
    assert plan.what_if.query("change != 0").unique_id.tolist() == [0, 1, 2, 3, 4]
    assert plan.forecast[KEYS].equals(made.forecast[KEYS])
    for columns, cause in (({"region": "west"}, "No series has region 'west'"), ({"kind": "shop"}, "would change all")):
        with pytest.raises(UserError, match=cause):
            made.plan(PAST, what_if=cheaper.assign(**columns))


def test_a_known_series_that_the_newer_data_lacks_is_no_launch(linear):
    some = PAST[PAST.unique_id < 3]
    for made in (linear.plan(some, future=COMING), linear.plan(some, what_if=COMING[:1].assign(price=2.5))):
        assert made.forecast.unique_id.unique().tolist() == [0, 1, 2] and "launch" not in " ".join(made.warnings)
    with pytest.raises(UserError, match="keeps the holidays"):
        linear.plan(PAST, future=COMING, settings={"data.holidays": "US"})


def test_a_shop_is_not_forecast_on_the_holidays_that_never_have_a_row():
    days = pd.date_range("2022-01-01", "2024-12-21")
    christmas = (days.month == 12) & days.day.isin([25, 26])
    table = pd.concat(
        [pd.DataFrame({"id": name, "ds": own, "y": 10.0}) for name, own in (("a", days), ("b", days[~christmas]))]
    )
    made = forecastlab.run(table, "persistence", horizon=7, settings={"data.holidays": "DE", "task.cumulative": True})
    assert made.cumulative.groupby("unique_id")["mean"].last().to_dict() == pytest.approx({"a": 70, "b": 50})


def test_new_steps_alone_are_scored_in_any_form():
    plain, week = PAST[[*KEYS, "y"]], SHOPS[SHOPS.ds == END][[*KEYS, "y"]]
    made = forecastlab.run(plain, "persistence", horizon=2, settings={"data.gaps": "zero"})
    assert made.score(week[1:]).series.set_index("unique_id").bias[0] == made.forecast["mean"][0]

    def by_rows(table):
        return table.assign(ds=table.ds.astype(str)).pivot(index="unique_id", columns="ds", values="y")

    expected = made.score(week).overall["mae"]
    assert forecastlab.run(by_rows(plain), "persistence", horizon=2).score(by_rows(week)).overall["mae"] == expected
    keys = {"data.start": "2022-01-03", "data.freq": "W-MON", "data.id": "unique_id"}
    undated = forecastlab.run(plain.drop(columns="ds"), "persistence", horizon=2, settings=keys)
    assert undated.score(week.drop(columns="ds"), settings={"data.start": str(END.date())}).overall["mae"] == expected
