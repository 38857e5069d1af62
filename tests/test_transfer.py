"""trainer.init_from: a fit that starts from another run's weights."""

import shutil

import numpy as np
import pandas as pd
import pytest

import forecastlab
from forecastlab import UserError
from tests.made_up import dates, long
from tests.models.test_heads import Plain

RANDOM = np.random.default_rng(0)


def waves(rows, level, end="2024-12-31"):
    return long(
        dates(rows, end=end), level * (5 + np.sin(np.arange(rows) * 2 * np.pi / 7) + RANDOM.normal(0, 0.1, (2, rows)))
    )


TABLE, OTHER = waves(400, 10), waves(100, 300)


def run(table, source=None, out=None, model=Plain(), horizon=3, **keys):  # noqa: B008 (it is frozen)
    settings = {"trainer.init_from": source.folder, "trainer.epochs": 0} if source else {}
    return forecastlab.run(table, model, horizon=horizon, settings=settings | keys, out=out)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    keys = {"optimizer.lr": 0.05, "task.lookback": 9, "refit": True, "study.pictures": False}
    return run(TABLE, out=tmp_path_factory.mktemp("source"), **keys)


def test_without_training_the_same_task_gets_the_same_scores(source):
    pd.testing.assert_frame_equal(run(TABLE, source).scores, source.scores)


def test_weights_forecast_other_data_zero_shot_and_give_a_fit_a_head_start(source, tmp_path):
    short = {"trainer.epochs": 1, "refit": True}
    zero_shot, tuned, scratch = run(OTHER, source), run(OTHER, source, tmp_path, **short), run(OTHER, **short)
    assert (
        max(each.scores.loc["test", "rmse"] for each in (zero_shot, tuned))
        < 45
        < scratch.scores.loc["test", "rmse"] / 3
    )
    assert abs(tuned.forecast["mean"] - zero_shot.forecast["mean"]).max() < 30  # the refit starts from them too


def test_a_fine_tuned_model_forecasts_without_its_source_but_is_no_source_itself(source, tmp_path):
    shutil.copytree(source.folder.parent, tmp_path / "source")
    tuned = run(OTHER, forecastlab.load(tmp_path / "source" / source.folder.name), tmp_path / "tuned")
    with pytest.raises(UserError, match="have seen this task's test rows"):  # by way of its own source
        run(TABLE[TABLE.ds < "2024-09"], tuned)
    shutil.rmtree(tmp_path / "source")
    assert len(forecastlab.load(tuned.folder).predict(OTHER)) == 6
    with pytest.raises(UserError, match="not a run folder"):
        run(waves(100, 1), tuned)


def test_shapes_that_differ_are_named(source):
    with pytest.raises(UserError, match=r"layer.weight is \(3, 9\) in that run and \(5, 9\) in this one"):
        run(OTHER, source, horizon=5)


def test_zero_shot_weights_keep_their_loss(source):
    with pytest.raises(UserError, match=r"another trainer\.loss"):
        run(OTHER, source, **{"trainer.loss": "mae"})


EARLIER = TABLE[TABLE.ds < "2024-09"]


@pytest.mark.parametrize(
    ("table", "keys", "period"),
    [
        (EARLIER, {}, "test"),
        (
            EARLIER[EARLIER.ds > "2024-02"].assign(
                y=lambda rows: rows.y / 1000, unique_id=lambda rows: "x" + rows.unique_id
            ),
            {},
            "test",
        ),
        (EARLIER.assign(ds=EARLIER.ds + pd.Timedelta(days=700)), {}, "test"),
        (TABLE, {"task.validation_end": 319}, "test"),
        (TABLE, {"task.train_end": 279}, "validation"),
    ],
)
def test_weights_that_saw_the_scored_rows_are_refused(source, table, keys, period):
    with pytest.raises(UserError, match=f"have seen this task's {period} rows of the series"):
        run(table, source, **keys)


def test_no_epochs_need_weights():
    with pytest.raises(UserError, match="random weights"):
        run(TABLE, **{"trainer.epochs": 0})
