"""How often sweep=compare claims a real lead over the best baseline on pure noise around a constant.

python benchmarks/noise_leads.py [--files 20]
"""

import argparse

import numpy as np
import pandas as pd

import forecastlab

BASELINES = {"zero", "persistence", "train_mean", "seasonal_naive", "weekly_naive", "seasonal_mean", "daytype_mean"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, default=20)
    claims = 0
    for seed in range(files := parser.parse_args().files):
        values = np.random.default_rng(seed).normal(100, 10, (400, 2))
        frame = pd.DataFrame(values, columns=["a", "b"]).assign(ds=pd.date_range("2024-01-01", periods=len(values)))
        result = forecastlab.compare(frame, horizon=7)
        ranked, pairs = result.leaderboard["model"], result.comparisons
        winner, baseline = ranked.iloc[0], ranked[ranked.isin(BASELINES)].iloc[0]
        verdicts = set(zip(pairs["model_a"], pairs["model_b"], pairs["verdict"], strict=True))
        claimed = bool(verdicts & {(winner, baseline, "better"), (baseline, winner, "worse")})
        claims += claimed
        print(f"file {seed}: {winner} wins, {'with a' if claimed else 'with no'} real lead over {baseline}", flush=True)
    print(f"A real lead was claimed on {claims} of {files} files.")


if __name__ == "__main__":
    main()
