"""Do running totals, totals, holidays and what-ifs hold on rows that `compare` never saw?

python benchmarks/planning.py ARENA [running totals holidays made_up what_if] [--earlier] [--models a,b]

ARENA holds the public tasks and their tasks.json. --earlier first drops the scored windows, to design on.
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import holidays
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import forecastlab

KEYS = ["unique_id", "ds"]


def windows(arena: Path, name: str, earlier: bool) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, dict]]:
    """The history, what followed it and the task, oldest first."""
    task = json.loads((arena / "tasks.json").read_text())[name]
    table = pd.read_csv(arena / f"{name}.csv.gz", parse_dates=["ds"])
    times, horizon = np.sort(table.ds.unique()), task["horizon"]
    for left in range(task["windows"], 0, -1):
        ahead = times[len(times) - (left + earlier * task["windows"]) * horizon :][:horizon]
        history = table[table.ds < ahead[0]]
        yield history, table[table.ds.isin(ahead) & table.unique_id.isin(history.unique_id)], task


def held(table: pd.DataFrame) -> float:
    return table.y.between(table["q0.1"], table["q0.9"]).mean()


def whole_horizon(cumulative: pd.DataFrame, truth: pd.DataFrame) -> pd.DataFrame:
    last = cumulative[cumulative.ds == cumulative.ds.max()].set_index("unique_id")
    return last.assign(y=truth.groupby("unique_id").y.sum(min_count=truth.ds.nunique())).dropna(subset="y")


def running(arena: Path, earlier: bool, models: list[str] | None) -> None:
    for name in ("orange_juice", "m5_items"):
        rows, summed = [], []
        for history, truth, task in windows(arena, name, earlier):
            settings = {"task.cumulative": True, "data.future": task["future"]}
            future = truth[KEYS + task["future"]]
            best = forecastlab.compare(
                history, horizon=task["horizon"], future=future, models=models, settings=settings
            )
            rows.append(whole_horizon(best.cumulative, truth))
            summed.append(rows[-1][["y"]].join(best.forecast.groupby("unique_id")[["q0.1", "q0.9"]].sum()))
        by_window = ", ".join(f"{held(each):.1%}" for each in rows)
        print(f"{name}: held {held(pd.concat(rows)):.1%} of {sum(map(len, rows))} totals ({by_window});", end=" ")
        print(f"summed quantiles {held(pd.concat(summed)):.1%}. {best.winner.notes[-1]}", flush=True)


def totals(arena: Path, earlier: bool, models: list[str] | None) -> None:
    ((history, truth, task),) = windows(arena, "australia_trips", earlier)
    history, truth = (table.assign(state=table.unique_id.str.split("/").str[0]) for table in (history, truth))
    actual = truth.groupby(["state", "ds"]).y.sum()
    for metric in ("rmse", "mase"):
        common = {"horizon": task["horizon"], "models": models}
        plain = forecastlab.compare(history[[*KEYS, "y"]], settings={"task.metric": metric}, **common).forecast
        best = forecastlab.compare(history, settings={"task.metric": metric, "data.hierarchy": ["state"]}, **common)
        states = best.totals.query("level == 'state'").set_index(["state", "ds"]).assign(y=actual)
        summed, own = (
            table.groupby([table.unique_id.str.split("/").str[0].rename("state"), "ds"])["mean"].sum()
            for table in (plain, best.forecast)
        )
        print(f"australia_trips by {metric}: MAE by state {abs(states['mean'] - actual).mean():.1f},", end=" ")
        print(f"of the summed series {abs(summed - actual).mean():.1f}; held {held(states):.0%};", end=" ")
        print(f"adds up to {abs(own - states['mean']).max():.0e}. {best.winner.notes[-1]}", flush=True)


def holiday_errors(arena: Path, earlier: bool, models: list[str] | None) -> None:
    calendar, errors = holidays.country_holidays("ES", "MD"), {}
    for label, settings in {"without": {}, "with": {"data.holidays": "ES-MD"}}.items():
        rows = []
        for history, truth, task in windows(arena, "madrid_transit", earlier):
            best = forecastlab.compare(history, horizon=task["horizon"], models=models, settings=settings)
            rows.append(truth.merge(best.forecast, on=KEYS))
        both = pd.concat(rows)
        errors[label] = abs(both.y - both["mean"]).groupby(both.ds.map(lambda day: day in calendar)).mean()
    print("madrid_transit, MAE on holidays (True) and other days:", pd.DataFrame(errors).round(), sep="\n", flush=True)


def shocked_panel(seed: int, series: int, rows: int, shared: float, lasting: float) -> pd.DataFrame:
    """Daily series in four regions. `shared` is the common part of each shock, and `lasting` what stays of it."""
    random = np.random.default_rng(seed)
    region = np.arange(series) % 4
    common = (random.normal(size=(rows, 1)) + random.normal(size=(rows, 4))[:, region]) / 2**0.5
    shocks = shared**0.5 * common + (1 - shared) ** 0.5 * random.normal(size=(rows, series))
    values = random.uniform(1, 3, series) * (200 + 5 * lfilter([1], [1, -lasting], shocks, axis=0))
    table = pd.DataFrame(values, pd.date_range("2022-01-03", periods=rows, name="ds")).add_prefix("s")
    table = table.reset_index().melt("ds", var_name="unique_id", value_name="y")
    return table.assign(region=np.repeat([f"r{each}" for each in region], rows))


def made_up(arena: Path, earlier: bool, models: list[str] | None, horizon: int = 8, later: int = 12) -> None:
    settings = {"task.cumulative": True, "data.hierarchy": ["region"], "data.id": "unique_id"}
    for series, rows, shared, lasting in (
        (40, 400, 0.0, 0.0),
        (40, 400, 0.6, 0.0),
        (40, 400, 0.0, 0.9),
        (40, 400, 0.6, 0.8),
        (40, 400, 0.6, 1.0),
        (12, 100, 0.6, 0.8),
    ):
        of_running, of_totals = [], []
        for seed in range(8):
            table = shocked_panel(seed + 100 * earlier, series, rows + later * horizon, shared, lasting)
            times = np.sort(table.ds.unique())
            history = table[table.ds < times[rows]]
            best = forecastlab.compare(history, horizon=horizon, models=models or ["ets", "arima"], settings=settings)
            for start in range(rows, len(times), horizon):
                plan = best.winner.plan(table[table.ds < times[start]])
                truth = table[table.ds.isin(times[start : start + horizon])]
                of_running.append(whole_horizon(plan.cumulative, truth))
                actual = pd.concat([truth, truth.assign(region=None)]).groupby(["region", "ds"], dropna=False).y.sum()
                of_totals.append(plan.totals.merge(actual.reset_index(), on=["region", "ds"]))
        by_level = pd.concat(of_totals).groupby("level").apply(held)
        print(f"{series} series, {rows} rows, shared {shared}, lasting {lasting}:", end=" ")
        print(
            f"running {held(pd.concat(of_running)):.1%}, region {by_level['region']:.1%}, all {by_level['total']:.1%}"
        )


def what_if(arena: Path, earlier: bool, models: list[str] | None, horizon: int = 4) -> None:
    """A price cut of 15%, where demand follows the price to the power -2."""
    for series, rows, noise in ((1, 156, 0.05), (5, 104, 0.1), (30, 156, 0.1), (30, 156, 0.25)):
        found = []
        for seed in range(3):
            random = np.random.default_rng(seed + 100 * earlier)
            weeks = pd.date_range("2021-01-04", periods=rows + horizon, freq="W-MON")
            table = pd.MultiIndex.from_product([[f"s{each}" for each in range(series)], weeks], names=KEYS).to_frame(
                False
            )
            table["price"] = np.where(table.ds < weeks[rows], random.uniform(1.5, 2.5, len(table)), 2.0).round(2)
            level = np.repeat(random.uniform(50, 500, series), len(weeks))
            table["y"] = level * (table.price / 2) ** -2 * np.exp(random.normal(0, noise, len(table)))
            history, future = table[table.ds < weeks[rows]], table[table.ds >= weeks[rows]].drop(columns="y")
            best = forecastlab.compare(
                history, horizon=horizon, future=future, models=models, settings={"data.future": "price"}
            )
            change = best.winner.plan(history, what_if=future.assign(price=1.7)).what_if["change"].sum()
            found.append(change / (level[future.index].sum() * (0.85**-2 - 1)))
        print(f"{series} series, noise {noise}: found {', '.join(f'{each:.0%}' for each in found)} of the effect")


CHECKS = {"running": running, "totals": totals, "holidays": holiday_errors, "made_up": made_up, "what_if": what_if}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arena", type=Path)
    parser.add_argument("checks", nargs="*", default=list(CHECKS))
    parser.add_argument("--earlier", action="store_true")
    parser.add_argument("--models", type=lambda text: text.split(","), help="in place of the usual candidates")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for check in given.checks:
        started = time.time()
        CHECKS[check](given.arena, given.earlier, given.models)
        print(f"({time.time() - started:.0f} s)", flush=True)
