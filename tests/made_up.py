"""Long tables of made-up series, and quick comparisons of them."""

import warnings
from contextlib import contextmanager
from typing import NamedTuple

import pandas as pd

import forecastlab

QUICK = ["zero", "persistence", "train_mean", "seasonal_naive", "seasonal_mean", "ets", "linear"]


class Outcome(NamedTuple):
    rows: pd.DataFrame  # the forecast beside the hidden values
    comparison: forecastlab.Comparison
    warned: str

    @property
    def miss(self):
        return abs(self.rows["mean"] - self.rows.y).sum() / self.rows.y.sum()

    @property
    def width(self):
        return (self.rows["q0.9"] - self.rows["q0.1"]).mean()


def dates(rows, freq="D", end="2024-12-31"):
    return pd.date_range(end=end, periods=rows, freq=freq)


def long(times, series, **columns):
    tables = [pd.DataFrame({"unique_id": f"s{i}", "ds": times, "y": y * 1.0, **columns}) for i, y in enumerate(series)]
    return pd.concat(tables, ignore_index=True)


@contextmanager
def warnings_as_texts():
    texts = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield texts
    texts += [str(warning.message) for warning in caught]


def split(table, horizon):
    first = table.ds.drop_duplicates().sort_values().iloc[-horizon]
    return table[table.ds < first].copy(), table[table.ds >= first]


def compare(table, horizon, exported=None, models=QUICK, **settings):
    """Hides the last `horizon` dates. `exported` changes the other rows, as a faulty export would."""
    past, ahead = split(table, horizon)
    columns = list(table.columns.drop(["unique_id", "ds", "y"]))
    with warnings_as_texts() as warned:
        comparison = forecastlab.compare(
            exported(past) if exported else past,
            horizon=horizon,
            models=models,
            future=ahead.drop(columns="y") if columns else None,
            settings={"data.future": columns, **settings},
        )
    return Outcome(comparison.forecast.merge(ahead, on=["unique_id", "ds"]), comparison, " ".join(warned))
