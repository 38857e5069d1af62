"""How large is a study's page, and how soon can it be used?

python benchmarks/report_size.py STUDY ...       studies that exist
python benchmarks/report_size.py --series 30000  a made-up one of daily sales

It needs Chromium on the path.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import forecastlab


def made_up_study(series: int, rows: int, horizon: int, out: Path) -> None:
    """With fractional values and a price, which pack worse than counts."""
    random, days = np.random.default_rng(0), pd.date_range("2023-01-02", periods=rows + horizon)
    ids = [f"store {number // 100}/article {number % 100}" for number in range(series)]
    table = pd.MultiIndex.from_product([ids, days], names=["unique_id", "ds"]).to_frame(index=False)
    table["price"] = random.uniform(1, 3, len(table)).round(2)
    table["y"] = np.repeat(random.lognormal(3, 1, series), len(days)) * random.gamma(9, 1 / 9, len(table))
    table.loc[table.ds >= days[rows], "y"] = np.nan
    models, settings = ["seasonal_naive", "seasonal_mean"], {"data.future": "price"}
    forecastlab.compare(table, horizon=horizon, models=models, settings=settings, out=out)


def measure(study: Path) -> None:
    file = study.resolve() / "report" / "report.html"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, started = browser.new_page(), time.perf_counter()
        page.goto(file.as_uri())
        page.wait_for_selector("#readout dd")
        usable, started = time.perf_counter() - started, time.perf_counter()
        page.fill("#search", "1")
        page.wait_for_selector("#matches button")
        print(f"{study}: {file.stat().st_size / 1e6:.1f} MB, usable after {usable:.2f} s,", end=" ")
        print(f"a search takes {time.perf_counter() - started:.2f} s.", *page.locator("#not-in-page").all_inner_texts())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=Path, nargs="*")
    parser.add_argument("--series", type=int)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--horizon", type=int, default=28)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.series:
            made_up_study(given.series, given.rows, given.horizon, Path(scratch))
        for study in [*given.studies, *([Path(scratch)] if given.series else [])]:
            measure(study)
