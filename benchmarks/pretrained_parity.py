"""Every quantile of the pretrained models beside chronos-forecasting's, on 50 real windows.

FORECASTLAB_DATA=... python benchmarks/pretrained_parity.py PEER_PYTHON [--store]

PEER_PYTHON has chronos-forecasting. --store instead rewrites the outputs that the tests compare with, which are of
generated windows, because the real files may not be copied.
"""

import argparse
import json
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from forecastlab.data.panel import Panel
from forecastlab.data.task import Task
from forecastlab.models.base import Context
from forecastlab.models.pretrained.chronos import Chronos2, ChronosBolt

HERE = Path(__file__).parent
LONGEST, TOLERANCE = 336, 2e-3


def is_together(model):
    return isinstance(model, Chronos2) and model.cross_learning


def theirs(peer, model, panel, horizon):
    """The quantiles [series, step, level] that chronos-forecasting gives from the panel's end."""
    past, known = model.covariates(panel)
    history = np.stack([values[: panel.rows].T for values in (panel.target, *past, *known)], axis=1)
    future = np.reshape([values[panel.rows :][:horizon] for values in known], (len(known), horizon, panel.series))
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "windows.npz"), Path(folder, "quantiles.npy")
        np.savez(source, history=history, future=future.transpose(2, 0, 1))
        command = [peer, "-W", "ignore", HERE / "chronos_reference.py", model.checkpoint, str(horizon)]
        command += [str(panel.series), source, result, "together"] if is_together(model) else ["8", source, result]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return np.load(result)


def ours(model, panel, horizon):
    def fit(**levels):
        return model.fit(panel, Task(1, horizon, 1, *[panel.rows] * 3, **levels), Context())

    forecaster = fit(quantiles=tuple(fit().network.levels))
    return forecaster.forecast(panel, np.array([panel.rows])).quantiles[0].swapaxes(0, 1)


def real_windows(horizon):
    """The target, a past and a known-future covariate, each [row, window].

    The covariates are NaN except in the windows of the bike and electricity files.
    """
    folder, random = Path(os.environ["FORECASTLAB_DATA"]), np.random.default_rng(0)
    bike = pd.read_csv(folder / "bike_hour.csv")
    bike = bike.set_index(pd.to_datetime(bike.dteday) + pd.to_timedelta(bike.hr, "h")).asfreq("h")  # absent hours: NaN
    prices = pd.read_csv(folder / "electricity-short-with-ex-vars.csv").groupby("unique_id")
    parts = pd.read_csv(folder / "carparts.csv", index_col=0).dropna()
    air = pd.read_csv(folder / "air_passengers.csv")[["value"]].to_numpy()
    cuts = [(bike[["cnt", "hum", "temp"]].to_numpy(), end, LONGEST) for end in (450, 700, 1300, 5700, 16100)]
    for length in (5, 15, 16, 17, 60, 100, LONGEST):
        cuts.append((bike[["cnt", "hum", "temp"]].to_numpy(), random.integers(LONGEST, 17000), length))
        for _, market in prices:
            cuts.append((market[["y", "Exogenous1", "Exogenous2"]].to_numpy(), random.integers(LONGEST, 1500), length))
    cuts += [(air, end, end) for end in (3, 12, 40, 100, 144)]
    cuts += [(row[:, None], 51, 51) for row in parts.sample(5, random_state=0).to_numpy()]
    table = np.full((3, LONGEST + horizon, len(cuts)), np.nan)
    for index, (values, end, length) in enumerate(cuts):
        part, start = values[max(0, end - length) : end + horizon].T, LONGEST - min(end, length)
        table[: len(part), start : start + part.shape[1], index] = part
    return table[0, :LONGEST], table[1, :LONGEST], table[2]


def panel_of(target, past, known, covariates=True):
    roles = {"past": {"past": past}, "future": {"known": known}} if covariates else {}
    return Panel(target, tuple(map(str, range(target.shape[1]))), **roles)


def compare(peer):
    seen = ~np.isnan(real_windows(1)[0])
    gaps = (np.maximum.accumulate(seen) & ~seen).any(axis=0)
    print(f"{gaps.sum()} windows have gaps, and {(seen.sum(axis=0) < 16).sum()} are shorter than a patch.")
    agrees = True
    for model, horizon, covariates in (
        (ChronosBolt("amazon/chronos-bolt-tiny"), 100, False),
        (ChronosBolt(), 24, False),
        (Chronos2(cross_learning=False), 24, False),
        (Chronos2(cross_learning=False), 24, True),
        (Chronos2(cross_learning=True), 24, False),
        (Chronos2(cross_learning=True), 24, True),
    ):
        panel = panel_of(*real_windows(horizon), covariates)
        difference = abs(ours(model, panel, horizon) - theirs(peer, model, panel, horizon)).max(axis=(1, 2))
        largest = (difference / np.nanstd(panel.target, axis=0)).max()
        agrees &= largest <= TOLERANCE
        inputs = ", covariates" * covariates + ", cross-learning" * is_together(model)
        print(
            f"{model.checkpoint}, horizon {horizon}{inputs}: on {panel.series} windows "
            f"the largest difference is {largest:.4%} of the window's standard deviation"
        )
    return agrees


def store(peer):
    tests = HERE.parent / "tests"
    tiny, stored = runpy.run_path(str(tests / "tiny_chronos.py")), {}
    with tempfile.TemporaryDirectory() as folder:
        bolt, second = (str(tiny["write_checkpoint"](name, Path(folder, name))) for name in tiny["CONFIGS"])
        for name, model, rows, horizon, covariates in (
            ("amazon/chronos-bolt-tiny", ChronosBolt("amazon/chronos-bolt-tiny"), 300, 6, False),
            ("chronos_bolt", ChronosBolt(bolt), 54, 18, False),
            ("chronos2", Chronos2(second, cross_learning=False), 54, 6, False),
            ("chronos2 with covariates", Chronos2(second, cross_learning=False), 54, 18, True),
            ("chronos2 together", Chronos2(second, cross_learning=True), 54, 6, False),
            ("chronos2 together with covariates", Chronos2(second, cross_learning=True), 54, 18, True),
            ("chronos2 together with shared covariates", Chronos2(second, cross_learning=True), 54, 6, True),
        ):
            windows = tiny["sample_windows"](rows, horizon, shared="shared" in name)
            made = theirs(peer, model, panel_of(*windows, covariates), horizon)
            stored[name] = {"rows": rows, "quantiles": made.astype(float).round(4).tolist()}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(case)}" for name, case in stored.items())
    (tests / "models" / "chronos_outputs.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer")
    parser.add_argument("--store", action="store_true")
    arguments = parser.parse_args()
    if arguments.store:
        store(arguments.peer)
    elif not compare(arguments.peer):
        sys.exit(f"A difference exceeds {TOLERANCE:.1%}.")
