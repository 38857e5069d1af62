import json

import numpy as np
import pytest

from forecastlab.data.datasets.pygt import Pygt
from forecastlab.data.graphs.graph import changed_weights
from forecastlab.errors import Unsuitable, UserError
from forecastlab.models.base import build_model
from forecastlab.models.local.baselines import Persistence, SeasonalNaive

# train_mean and seasonal_mean miss the published last digits: tests/models/test_baselines.py checks them.
MONTEVIDEO = {  # validation MAE and RMSE, then test's
    "zero": (0.617618, 2.923249, 0.795058, 3.524940),
    "persistence": (0.487187, 1.555442, 0.584131, 1.822791),
    "daily_naive": (0.559640, 1.875419),
    "seasonal_naive": (0.443103, 1.383088, 0.517484, 1.496291),
    "daytype_mean": (0.375314, 1.077087, 0.425540, 1.120543),
}


def test_montevideo_baselines_match_the_study(public, configured, settings, score):
    public("montevideo_bus.json")
    panel, task = configured("data=montevideo")
    for name, expected in MONTEVIDEO.items():
        model = build_model(settings(f"model={name}"))
        validation, test = (score(model, panel, task, split) for split in ("validation", "test"))
        found = (validation["mae"], validation["rmse"], test["mae"], test["rmse"])
        assert found[: len(expected)] == pytest.approx(expected, abs=5e-7), name
        assert (validation["cells"], test["cells"]) == (49_950, 100_575)


def test_montevideo_graph_and_windows_match_the_study(public, configured):
    public("montevideo_bus.json")
    panel, task = configured("data=montevideo", "task.lookback=24")
    assert (panel.target.shape, len(panel.graph), len(task.origins(panel, "train"))) == ((744, 675), 690, 497)
    assert panel.clock.label(743) == "2020-10-31 23:00:00"
    for kind in ("road", "coordinate"):
        assert changed_weights(panel.graph, panel.graph.affinity(kind, panel.coordinates)) == (42, 46)
    assert [675 - len(set(ends)) for ends in (panel.graph.source, panel.graph.target)] == [7, 9]


@pytest.mark.parametrize(("horizon", "mse"), [(96, 1.2944), (192, 1.3249), (336, 1.3299), (720, 1.3351)])
def test_ett_persistence_matches_the_published_figure(public, configured, horizon, mse):
    public("ETTh1.csv")
    panel, task = configured("data=ett", f"task.horizon={horizon}")
    origins = task.origins(panel, "test")
    scaled = panel.target / panel.target[:8640].std(axis=0)
    errors = [np.mean((scaled[origins + step] - scaled[origins - 1]) ** 2) for step in range(horizon)]
    assert np.mean(errors) == pytest.approx(mse, abs=5e-5)


def test_ett_is_scored_in_standardised_units(public, configured, score):
    public("ETTh1.csv")
    assert score(Persistence(), *configured("data=ett"))["mse"] == pytest.approx(1.2944, abs=5e-5)


def test_m4_hourly_matches_the_competition(public, configured, score):
    public("Hourly-train.csv"), public("Hourly-test.csv")
    panel, task = configured("data=m4_hourly")
    for model, expected in ((Persistence(), (43.003, 11.608)), (SeasonalNaive(), (13.912, 1.193))):
        found = score(model, panel, task)
        assert (found["smape"], found["mase"]) == pytest.approx(expected, abs=5e-4)
        assert found["cells"] == 414 * 48
    assert panel.clock.label(panel.rows - 48, series=0) == "700"


def test_pygt_reads_chickenpox(public, configured):
    path = public("chickenpox.json")
    panel, _ = configured("data=pygt", f"data.path='{path}'", "data.start=2005-01-03", "data.freq=W")
    assert (panel.target.shape, panel.ids[4], len(panel.graph)) == ((521, 20), "BUDAPEST", 82)
    assert panel.graph.symmetric
    assert "self-loops (20)" in str(panel.notes[0])
    assert panel.clock.label(1) == "2005-01-10"


def test_pygt_never_guesses_what_weights_mean(tmp_path):
    nodes = [{"id": 7, "y": [1, 2]}, {"id": 3, "y": [5, None]}]
    path = tmp_path / "g.json"
    path.write_text(json.dumps({"nodes": nodes, "links": [{"source": 3, "target": 7, "weight": 4}]}))
    panel = Pygt(str(path)).load()
    np.testing.assert_array_equal(panel.target, [[1, 5], [2, np.nan]])
    assert (panel.graph.source[0], panel.graph.target[0]) == (1, 0)
    with pytest.raises(Unsuitable, match=r"data\.edge_weight"):
        panel.graph.affinity("road")


@pytest.mark.parametrize("text", ["", "[]", "a,b\n1,2", '{"FX": [[1], [1, 2]], "edges": []}', '{"nodes": []}'])
def test_pygt_refuses_other_files(tmp_path, text):
    (tmp_path / "g.json").write_text(text)
    with pytest.raises(UserError, match="not a PyTorch Geometric Temporal file"):
        Pygt(str(tmp_path / "g.json")).load()
