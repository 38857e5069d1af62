"""Score the delivered forecast on a file's last rows, which the tool never sees.

    OMP_NUM_THREADS=1 python benchmarks/holdout.py FILE TOOL --frequency D --season 7 --horizon 14 --windows 8

FILE has the columns unique_id, ds and y, and any --future columns; its series end together. The tool is fitted once,
on the rows before the first window, and forecasts each window from all rows before it. For autogluon, use a Python that
has autogluon.timeseries.
"""

import argparse
import os
import tempfile
import warnings

import numpy as np
import pandas as pd

LEVELS = [tenths / 10 for tenths in range(1, 10)]
CELL = ["unique_id", "ds"]


def fit_forecastlab(history, coming, options):
    import forecastlab

    settings = {"task.metric": "mase", "task.quantiles": LEVELS, "device.threads": 1}
    if options.future:
        settings["data.future"] = options.future
    pretrained = options.tool == "pretrained"
    best = forecastlab.compare(
        history, horizon=options.horizon, future=coming, pretrained=pretrained, settings=settings
    )

    def forecast(rows, known):
        return best.forecast if len(rows) == len(history) else best.winner.predict(rows, future=known)

    return forecast


def fit_autogluon(history, coming, options):
    from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor

    predictor = TimeSeriesPredictor(
        target="y",
        freq=options.frequency,
        prediction_length=options.horizon,
        known_covariates_names=options.future,
        eval_metric="SQL",
        eval_metric_seasonal_period=options.season,
        path=tempfile.mkdtemp(),
        verbosity=0,
    )
    models = {name: {"n_jobs": 1} for name in ("SeasonalNaive", "ETS", "Theta")}
    models |= {name: {"ag_args_fit": {"max_time_limit": 30}} for name in ("RecursiveTabular", "DirectTabular")}
    models["Chronos2"] = {"model_path": "amazon/chronos-2", "context_length": 2048}
    predictor.fit(TimeSeriesDataFrame.from_data_frame(history, *CELL), hyperparameters=models, time_limit=3600)

    def forecast(rows, known):
        tables = [TimeSeriesDataFrame.from_data_frame(table, *CELL) for table in (rows, known) if table is not None]
        made = pd.DataFrame(predictor.predict(*tables)).drop(columns="mean").add_prefix("q")
        return made.assign(mean=made["q0.5"]).reset_index(names=CELL)

    return forecast


def score(history, truth, forecast, season):
    """MASE and the scaled quantile loss are means over series, each in units of its own seasonal naive error."""
    forecast = forecast.astype({"unique_id": str, "ds": truth.ds.dtype})
    both = truth.merge(forecast, on=CELL, validate="1:1").set_index("unique_id")
    assert len(both) == len(truth), "some cells have no forecast"
    pinball = 0
    for level in LEVELS:
        above = both.y - both[f"q{level}"]
        pinball += above * (level - (above < 0))
    losses = pd.DataFrame({"MASE": abs(both.y - both["q0.5"]), "SQL": 2 * pinball / len(LEVELS)})
    unit = history.groupby("unique_id").y.apply(lambda values: values.diff(season).abs().mean())
    scaled = losses.groupby("unique_id").mean().div(unit.where(unit > 0), axis=0).mean()
    return {**scaled, "coverage": ((both["q0.1"] <= both.y) & (both.y <= both["q0.9"])).mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("tool", choices=["forecastlab", "pretrained", "autogluon"])
    parser.add_argument("--frequency", required=True)
    parser.add_argument("--season", type=int, required=True)
    parser.add_argument("--horizon", type=int, required=True)
    parser.add_argument("--windows", type=int, default=1)
    parser.add_argument("--future", nargs="*", default=[])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    table = pd.read_csv(options.file, parse_dates=["ds"], dtype={"unique_id": str})
    hidden = np.sort(table.ds.unique())[-options.windows * options.horizon :]
    started, forecast, scores = sum(os.times()[:4]), None, []
    for dates in hidden.reshape(options.windows, options.horizon):
        history = table[table.ds < dates[0]]
        truth = table[table.ds.isin(dates) & table.unique_id.isin(history.unique_id)]
        coming = truth[CELL + options.future] if options.future else None
        if forecast is None:
            forecast = (fit_autogluon if options.tool == "autogluon" else fit_forecastlab)(history, coming, options)
        scores.append(score(history, truth, forecast(history, coming), options.season))
    print(pd.DataFrame(scores).mean().round(4).to_dict(), f"{sum(os.times()[:4]) - started:.0f} s of CPU")


if __name__ == "__main__":
    main()
