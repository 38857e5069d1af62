"""Many short series beside a few long ones, whose early rows are held apart."""

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab.data import early_rows
from forecastlab.data.panel import Panel
from forecastlab.data.table import Table
from forecastlab.data.task_settings import TaskSettings
from forecastlab.messages.data import EarlyRowsApart
from forecastlab.models.base import Context
from forecastlab.models.fitted import Fitted
from forecastlab.models.local.decomposition import Decomposition
from forecastlab.models.long_series import long_panel

LONG, HORIZON = ("long_a", "long_b"), 7


@pytest.fixture(autouse=True)
def small_panels_count_as_ragged(monkeypatch):
    monkeypatch.setattr(early_rows, "_FEWEST_CELLS", 0)
    monkeypatch.setattr(early_rows, "_FEWEST_KEPT_CELLS", 0)
    monkeypatch.setattr(early_rows, "_FEWEST_KEPT_ROWS", 60)


def sales(short=30, later=0):
    """The long series have a yearly cycle, which their last 80 rows cannot show. The price is known in advance."""
    random, tables = np.random.default_rng(0), []
    for name, rows in {"long_a": 1500, "long_b": 1200, **{f"s{at}": 80 - at % 9 for at in range(short)}}.items():
        days = pd.date_range(end="2023-04-01", periods=rows) + pd.Timedelta(days=later)
        days = days.append(pd.date_range(days[-1], periods=HORIZON + 1)[1:])
        year = 40 * np.sin(2 * np.pi * days.day_of_year / 365 * 4) * (name in LONG)
        values = np.where(np.arange(len(days)) < rows, 100 + year + random.normal(0, 1, len(days)), np.nan)
        tables.append(pd.DataFrame({"unique_id": name, "ds": days, "y": values, "price": random.random(len(days))}))
    return pd.concat(tables, ignore_index=True)


@pytest.mark.parametrize("layout", ["long", "aligned at the end", "wide"])
def test_no_value_is_lost_and_the_cells_follow_the_values(layout):
    frame, keys = sales(), {"future": ("price",)}
    if layout == "aligned at the end":
        frame.loc[frame["unique_id"] == "long_b", "ds"] -= pd.Timedelta(days=500)
        keys["align"] = "end"
    elif layout == "wide":
        frame, keys = frame.pivot(index="ds", columns="unique_id", values="y").dropna(how="all").reset_index(), {}
    panel, whole = Table(**keys).read_frame(frame), Table(**keys, long_series="together").read_frame(frame)

    assert (whole.rows, whole.early) == (1500, None)
    assert (panel.rows, panel.early.ids, panel.early.target.shape) == (80, LONG, (1420, 2))
    assert any(isinstance(note, EarlyRowsApart) for note in panel.notes)
    np.testing.assert_array_equal(panel.target, whole.target[-80:])
    assert panel.last_label == whole.last_label
    for each in (panel, Panel.from_parts(*panel.parts())):
        long, wanted = long_panel(each, LONG), whole.of_series(np.arange(2))
        np.testing.assert_array_equal(long.target, wanted.target)
        np.testing.assert_equal(long.future, wanted.future)
        assert long.clock.label(0, 1) == wanted.clock.label(0, 1)


def test_series_of_like_lengths_stay_together():
    assert Table(target=("y",)).read_frame(sales(short=2).drop(columns="price")).early is None


def test_an_early_value_is_part_of_the_fingerprint():
    frame = sales().drop(columns="price")
    before = Table().read_frame(frame).fingerprint
    frame.loc[0, "y"] += 1
    assert Table().read_frame(frame).fingerprint != before


def test_long_series_get_the_forecast_that_they_would_get_alone():
    frame = sales().drop(columns="price")
    panel, alone = Table().read_frame(frame), Table().read_frame(frame[frame["unique_id"].isin(LONG)])
    settings, model = TaskSettings(horizon=HORIZON, lookback=14, train_end=-30, validation_end=-15), Decomposition()
    origins = np.array([-10, 0])
    task = settings.resolve(panel)[0]
    fitted, wanted = (
        Fitted.fit(model, panel, task, Context()),
        Fitted.fit(model, alone, settings.resolve(alone)[0], Context()),
    )
    made = fitted.forecast(panel, panel.rows + origins).mean
    np.testing.assert_allclose(made[..., :2], wanted.forecast(alone, alone.rows + origins).mean)
    loaded = Fitted.load(model, fitted.state, panel.tail().head(0), task, Context())
    np.testing.assert_array_equal(loaded.forecast(panel, panel.rows + origins).mean, made)


@pytest.mark.filterwarnings("ignore")
def test_a_comparison_follows_the_year_of_the_long_series_also_on_newer_data(tmp_path):
    def error(forecast):
        own = forecast[forecast["unique_id"].isin(LONG)]
        assert len(own) == 2 * HORIZON
        return abs(own["mean"] - 100 - 40 * np.sin(2 * np.pi * own["ds"].dt.day_of_year / 365 * 4)).mean()

    models, settings = ["seasonal_naive", "train_mean", "decomposition"], {"data.future": "price"}
    study = forecastlab.compare(sales(), horizon=HORIZON, models=models, settings=settings)
    assert study.forecast["unique_id"].nunique() == 32 and error(study.forecast) < 2
    newer = sales(short=31, later=5)
    assert error(study.winner.predict(newer)) < 2
    assert error(study.winner.predict(newer[newer["ds"] > "2023-03-01"])) < 2  # it has no early rows
