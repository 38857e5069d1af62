"""Pretrain patchtst on DEOK's hourly load, and fine-tune it on 300 rows of ETTh1, beside training from scratch.

FORECASTLAB_DATA=DIR python benchmarks/transfer.py
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import forecastlab

DATA = Path(os.environ["FORECASTLAB_DATA"])
SHARED = {"task.lookback": 96, "task.metric": "mase"}
# The 300 rows are all that a fit sees: 240 to train on and 60 to choose the epoch. The next 2,000 are the test.
SMALL_TASK = SHARED | {"task.train_end": 240, "task.validation_end": 300}
ROWS, SEEDS = 2300, range(3)


def main():
    source, target = pd.read_csv(DATA / "DEOK_hourly.csv"), pd.read_csv(DATA / "ETTh1.csv", nrows=ROWS)

    def score(model, settings):
        return forecastlab.run(target, model, horizon=24, settings=SMALL_TASK | settings).scores.loc["test", "mase"]

    rows = []
    for seed in SEEDS:
        with TemporaryDirectory() as out:
            settings = SHARED | {"seed": seed, "data.duplicates": "mean"}
            pretrained = forecastlab.run(source, "patchtst", horizon=24, settings=settings, out=out)
            start = {"seed": seed, "trainer.init_from": str(pretrained.folder)}
            ways = {"from scratch": {"seed": seed}, "zero-shot": start | {"trainer.epochs": 0}, "fine-tuned": start}
            rows.append({way: score("patchtst", keys) for way, keys in ways.items()})
    print(pd.DataFrame(rows).agg(["mean", "std"]).T.to_markdown(floatfmt=".3f"))
    print(f"seasonal_naive: {score('seasonal_naive', {}):.3f}")


if __name__ == "__main__":
    main()
