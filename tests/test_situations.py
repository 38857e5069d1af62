"""What business data brings every day, and the opposite cases, through `forecastlab.compare`. All values are made up.

The candidates are the quick ones, so this checks the procedure and not the networks.
"""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson

import forecastlab

QUICK = ["zero", "persistence", "train_mean", "seasonal_naive", "seasonal_mean", "linear"]
SEASONS = {"h": 24, "D": 7, "W": 52, "MS": 12}


@pytest.fixture
def random():
    return np.random.default_rng(1)


def compare(series, horizon, freq="D", future=None, **settings):
    """Hides the last `horizon` values. Returns the forecast beside them, the comparison, and its warnings."""
    dates = pd.date_range(end="2024-12-01", periods=max(map(len, series.values())), freq=freq)
    table = pd.concat(pd.DataFrame({"unique_id": name, "ds": dates[-len(y) :], "y": y}) for name, y in series.items())
    for column, values in (future or {}).items():
        table[column] = np.concatenate(values)
    past, ahead = table[table.ds < dates[-horizon]].dropna(), table[table.ds >= dates[-horizon]]
    coming = ahead.dropna().drop(columns="y") if future else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        settings["data.future"] = list(future or ())
        best = forecastlab.compare(past, horizon=horizon, models=QUICK, future=coming, settings=settings)
    both = best.forecast.merge(ahead, on=["unique_id", "ds"])
    both["inside"], both["miss"] = both.y.between(both["q0.1"], both["q0.9"]), abs(both["mean"] / both.y - 1)
    return both, best, " ".join(str(warning.message) for warning in caught)


def steady(random, rows, freq="D", level=100):
    return level * (1 + 0.1 * np.sin(2 * np.pi * np.arange(rows) / SEASONS[freq]) + random.normal(0, 0.03, rows))


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("freq", "rows", "horizon", "silent"),
    [("D", 500, 14, 60), ("W", 150, 8, 10), ("MS", 60, 6, 5), ("h", 900, 24, 100)],
)
def test_a_product_that_has_gone_to_zero_is_forecast_so(random, freq, rows, horizon, silent):
    series = {f"p{index}": steady(random, rows, freq, 50).round() for index in range(8)}
    series["p0"][-silent - horizon :] = 0
    both = compare(series, horizon, freq)[0]
    assert both.query("unique_id == 'p0'")["mean"].max() < 1 and both.query("unique_id != 'p0'").miss.mean() < 0.06


def test_a_product_in_its_usual_off_season_comes_back(random):
    in_season = np.isin((np.arange(78) + 6) % 12, [6, 7, 8, 9])
    series = {f"p{index}": random.poisson(80 * in_season) * 1.0 for index in range(5)}
    both = compare(series, 6, "MS")[0]
    assert both.query("y > 0").miss.mean() < 0.2


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("freq", "rows", "horizon", "ago", "factor"),
    [("D", 400, 14, 20, 2), ("D", 900, 28, 15, 0.5), ("W", 200, 4, 6, 2), ("h", 1200, 24, 50, 3), ("MS", 72, 6, 5, 2)],
)
def test_a_lasting_shift_is_followed_in_the_one_series_that_has_it(random, freq, rows, horizon, ago, factor):
    series = {f"s{index}": steady(random, rows, freq) for index in range(6)}
    series["s0"][-ago - horizon :] *= factor
    both, _, said = compare(series, horizon, freq)
    misses = both.groupby("unique_id").miss.mean()
    assert misses["s0"] < 0.15 and misses.drop("s0").max() < 0.05 and "task.guard" not in said


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("freq", "rows", "ago"), [("D", 300, 1), ("D", 300, 100), ("MS", 60, 4), ("h", 600, 30)])
def test_a_mistyped_value_is_named_scored_and_does_not_steer(random, freq, rows, ago):
    series = {f"s{index}": steady(random, rows, freq) for index in range(3)}
    series["s1"][-ago - 6] = 100_000
    both, best, said = compare(series, 6, freq)
    assert both.groupby("unique_id").miss.mean().max() < 0.05 and (both["q0.9"] - both["q0.1"]).max() < 20
    assert "s1 at 202" in said and "(100,000)" in said
    assert (best.winner.backtest.y.max() == 100_000) == (ago < 100)
    with pytest.warns(UserWarning, match="100,000"):
        assert best.winner.predict(_table(series, freq))["mean"].max() < 130


def _table(series, freq):
    dates = pd.date_range(end="2024-12-01", periods=len(series["s0"]), freq=freq)
    return pd.DataFrame(series, dates.rename("ds"))[:-6]


def test_a_key_turns_the_guard_off(random):
    values = steady(random, 200)
    values[-1] = 100_000
    frame = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=200), "y": values})
    with pytest.warns(UserWarning, match="task.guard=false"):
        assert forecastlab.compare(frame, models=["persistence"]).forecast["mean"][0] == values[-2]
    unguarded = forecastlab.compare(frame, models=["persistence"], settings={"task.guard": False})
    assert unguarded.forecast["mean"][0] == forecastlab.run(frame, "persistence").forecast["mean"][0] == 100_000


def test_a_peak_that_recurs_is_forecast(random):
    december = pd.date_range(end="2024-12-01", periods=60, freq="MS").month == 12
    both, _, said = compare({f"s{index}": steady(random, 60, "MS") * (1 + 9 * december) for index in range(2)}, 6, "MS")
    assert both.miss.max() < 0.15 and "task.guard" not in said


def test_a_large_series_does_not_choose_for_small_ones(random):
    time = np.arange(314)
    series = {f"big{index}": steady(random, 314, level=1e6) for index in range(3)}
    series["small"] = 1 + time / 100 + random.normal(0, 0.03, 314)
    assert compare(series, 14)[0].groupby("unique_id").miss.mean().max() < 0.04


@pytest.mark.long
def test_one_old_series_changes_little_for_many_young_ones(random):
    young = {f"s{index}": steady(random, 150) for index in range(20)}
    alone, with_old = (compare(series, 7) for series in (young, young | {"old": steady(random, 1500)}))
    assert with_old[0].query("unique_id != 'old'").miss.mean() < 1.05 * alone[0].miss.mean()
    assert set(with_old[1].winner.backtest.cutoff) == set(alone[1].winner.backtest.cutoff)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("freq", "rows", "horizon"), [("D", 200, 7), ("MS", 48, 3)])
def test_series_of_a_few_rows_borrow_honest_intervals(random, freq, rows, horizon):
    lengths = [rows] * 10 + [1] * 20 + [3] * 20 + [10] * 20
    sizes = random.lognormal(4, 1, len(lengths))
    series = {f"s{n}-{index}": sizes[index] * random.normal(1, 0.1, n + horizon) for index, n in enumerate(lengths)}
    both = compare(series, horizon, freq)[0]
    assert both.groupby(both.unique_id.str.partition("-")[0]).inside.mean().between(0.62, 0.97).all()
    assert (both["q0.9"] > both["q0.1"]).all()


def test_intervals_widen_with_a_growing_level(random):
    series = {f"s{index}": 100 * 1.02 ** np.arange(96) * random.normal(1, 0.03, 96) for index in range(60)}
    assert 0.7 < compare(series, 12, "MS")[0].inside.mean() < 0.92


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("lift", "noise"), [(4, 0.3), (0, 0.9)])
def test_intervals_hold_with_and_without_a_promotion(random, lift, noise):
    """In the second case a promotion changes only the noise."""
    deals = [random.random(158) < 0.2 for _ in range(150)]
    series = {
        f"s{index}": 50 * (1 + lift * deal) * (1 + np.where(deal, noise, 0.3) * random.uniform(-1, 1, 158))
        for index, deal in enumerate(deals)
    }
    both = compare(series, 8, "W", {"deal": [deal * 1 for deal in deals]})[0]
    assert both.groupby("deal").inside.mean().between(0.7, 0.9).all()


def test_a_delisted_item_is_named_and_left_out(random):
    prices = [random.uniform(1, 2, 124) for _ in range(5)]
    series = {f"s{index}": 200 / price + random.normal(0, 5, 124) for index, price in enumerate(prices)}
    series["s0"][-44:] = np.nan
    both, _, said = compare(series, 4, "W", {"price": prices})
    assert set(both.unique_id) == set(series) - {"s0"} and "s0" in said


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_counts_get_whole_ordered_quantiles_near_the_true_ones(random, metric):
    rates = np.resize([0.03, 0.4, 2, 9], 40)
    both = compare(
        {f"{index:02}": random.poisson(rate, 300) * 1.0 for index, rate in enumerate(rates)},
        7,
        **{"task.metric": metric},
    )[0]
    quantiles = both[["q0.1", "q0.5", "q0.9"]].to_numpy()
    assert (quantiles >= 0).all() and not (quantiles % 1).any() and (np.diff(quantiles) >= 0).all()
    true = poisson.ppf([0.1, 0.5, 0.9], rates[both.unique_id.astype(int), None])
    assert abs(quantiles - true).mean() < 0.4 and (np.ptp(quantiles, axis=1)[true[:, -1] > 0] > 0).all()


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("metric", ["rmse", "mae"])
@pytest.mark.parametrize(("freq", "rows", "count"), [("D", 300, 20), ("MS", 96, 60)])
def test_the_mean_and_the_median_of_skewed_sales_are_right_under_any_metric(random, metric, freq, rows, count):
    series = {f"s{index}": 40 * random.lognormal(0, 0.9, rows) for index in range(count)}
    both = compare(series, 6, freq, **{"task.metric": metric})[0]
    assert both[["mean", "q0.5"]].mean().tolist() == pytest.approx([60, 40], rel=0.08)


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize("rate", [0.2, 3, 30])
def test_skewed_counts_add_up_to_the_expected_total_under_mae(random, rate):
    series = {f"s{index}": random.negative_binomial(0.6, 0.6 / (0.6 + rate), 300) * 1.0 for index in range(60)}
    settings = {"task.metric": "mae", "data.hierarchy": [], "task.quantiles": [0.1, 0.9]}
    totals = compare(series, 7, **settings)[1].totals
    assert totals["mean"].mean() == pytest.approx(60 * rate, rel=0.07)
    assert totals["mean"].between(totals["q0.1"], totals["q0.9"]).all() and "q0.5" in totals


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("freq", "rows", "count"), [("W", 160, 2), ("D", 300, 1), ("MS", 72, 6)])
def test_a_price_cut_gets_its_whole_effect_also_with_few_series(random, freq, rows, count):
    prices = [np.append(random.choice([1.6, 1.8, 2.0, 2.2], rows), [2.0] * 4) for _ in range(count)]
    series = {f"s{index}": random.poisson(200 * (price / 2) ** -2) * 1.0 for index, price in enumerate(prices)}
    both, best, _ = compare(series, 4, freq, {"price": prices})
    dates = pd.date_range(end="2024-12-01", periods=rows + 4, freq=freq)[:-4]
    past = pd.concat(
        pd.DataFrame({"unique_id": name, "ds": dates, "y": y[:-4], "price": price[:-4]})
        for (name, y), price in zip(series.items(), prices, strict=True)
    )
    plan = best.winner.plan(past, what_if=both[["unique_id", "ds"]].assign(price=1.6))
    assert plan.what_if.change.sum() / plan.what_if.base.sum() == pytest.approx(0.5625, rel=0.07) and not plan.warnings


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(
    ("freq", "rows", "horizon", "late"), [("h", 1000, 24, 30), ("D", 300, 7, 10), ("MS", 96, 3, 3)]
)
def test_a_late_series_is_forecast_across_its_gap_and_stays_in_the_total(random, freq, rows, horizon, late):
    series = {f"z{index}": steady(random, rows, freq) for index in range(3)}
    series["z0"][-horizon - late : -horizon] = np.nan
    both, best, said = compare(series, horizon, freq, **{"data.hierarchy": []})
    assert both.groupby("unique_id").miss.mean().max() < 0.05 and "(z0) lack their latest values" in said
    assert best.totals["mean"].to_numpy() == pytest.approx(both.groupby("ds").y.sum(), rel=0.07)
    assert "lacks" not in best.totals


def test_a_total_names_the_series_that_it_lacks(random):
    series = {f"z{index}": steady(random, 300) for index in range(3)}
    series["z0"][-70:] = np.nan
    _, best, said = compare(series, 7, **{"data.hierarchy": [], "task.cumulative": True})
    assert set(best.totals.lacks) == set(best.cumulative_totals.lacks) == {"z0"} and "totals lack 1 series (z0)" in said


@pytest.mark.parametrize("values", [[120, 95, 130, 80, 140, 100, 90, 135, 85, 125, 110, 100], [10, 12, 11, 13], [5.5]])
@pytest.mark.parametrize("model", ["persistence", "train_mean", "seasonal_mean"])
def test_data_too_short_to_backtest_gets_an_interval_of_some_width(values, model):
    frame = pd.DataFrame({"ds": pd.date_range("2023-01-01", periods=len(values), freq="MS"), "y": values})
    with pytest.warns(UserWarning, match="Not backtested"):
        forecast = forecastlab.run(frame, model, settings={"data.freq": "MS"}).forecast
    assert (forecast["q0.9"] - forecast["q0.1"]).min() > max(np.std(values), 0.5)


def test_a_new_series_in_a_single_run_gets_an_interval_of_some_width(random):
    months = pd.date_range("2020-01-01", periods=48, freq="MS", name="ds")
    frame = pd.DataFrame({"old": steady(random, 48, "MS"), "new": [np.nan] * 45 + [40, 90, 60]}, months)
    with warnings.catch_warnings(action="ignore"):
        new = forecastlab.run(frame, "persistence").forecast.query("unique_id == 'new'")
    assert (new["q0.9"] - new["q0.1"]).min() > 20


def test_a_blend_of_exact_forecasts_does_not_lose_to_them_by_its_rounding(monkeypatch):
    monkeypatch.setattr("tests.test_situations.QUICK", ["seasonal_naive", "seasonal_mean", "daily_naive", "zero"])
    _, best, said = compare({"shop": 100.1 + 10.7 * (np.arange(200) % 7)}, 7)
    assert "beat the ensemble" not in said + best.summary and "lost to" not in best.summary
