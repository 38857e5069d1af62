"""Every release must open the studies of earlier ones. If a test here fails, mend the code and keep the stored files.

stored/format1 holds generated data, and the study that this command made of it, without pictures, logs and report:

    python -m forecastlab sweep=compare data=table data.path=sales.csv data.future=[price] data.future_path=future.csv \
        data.edges=edges.csv data.edge_weight=distance task.horizon=2 model=seasonal_mean,diffusion_road \
        model.hidden=4 seed=0 refit=true out=study

stored/format1/models has the same task under --multirun model=linear,ets,ridge,lstm,seasonal_mixer,dense.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import forecastlab
from forecastlab.predict import predict
from forecastlab.report.collect import collect

STORED = Path(__file__).parent / "stored" / "format1"
RUNS = sorted(path.parent for path in STORED.glob("*/*/result.json"))


@pytest.mark.parametrize("folder", RUNS, ids=lambda folder: folder.name.partition("-")[0])
def test_a_stored_run_alone_repeats_its_forecast(folder, tmp_path):
    alone = shutil.copytree(folder, tmp_path / "alone")
    files = [f"data.path={STORED / 'sales.csv'}", f"data.future_path={STORED / 'future.csv'}"]
    predict([f"run={alone}", f"out={tmp_path}", *files])
    made, stored = (pd.read_csv(home / "forecast.csv") for home in (tmp_path, folder))
    pd.testing.assert_frame_equal(made, stored, rtol=1e-4)


def test_a_stored_study_is_ranked_and_its_backtests_give_its_scores():
    study = collect([STORED / "study"])
    assert [setting.name for setting in study.headline.ranked] == ["seasonal_mean", "ensemble", "diffusion_road"]
    assert not study.left_out
    for folder in RUNS:
        result = forecastlab.load(folder)
        tested = result.backtest.query("split == 'test'")
        error = (tested["y"] - tested["mean"]).abs().mean()
        assert result.scores.loc["test", "mae"] == pytest.approx(error)
        assert result.scores_by_step.loc["test", "mae"].mean() == pytest.approx(error)
