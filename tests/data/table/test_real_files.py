import pytest

from forecastlab.data.outlook.future import future_inputs_absent
from forecastlab.data.screening.leaks import target_leak
from forecastlab.models.local.baselines import Persistence

BIKE = "data.time=[dteday,hr] data.target=cnt task.horizon=24"


@pytest.fixture
def table(public, configured):
    return lambda name, keys, *more: configured("data=table", f"data.path='{public(name)}'", *keys.split(), *more)


@pytest.mark.parametrize(
    ("name", "keys", "expected"),
    [
        ("bike_hour.csv", BIKE, (82_704, 225.395991, 296.373107)),
        ("electricity-short-with-ex-vars.csv", "data.align=end task.horizon=24", (30_048, 12.454461, 17.039313)),
        ("los_speed.csv", "task.horizon=3", (249_642, 3.141298, 5.526810)),
        ("air_passengers.csv", "task.horizon=12", (216, 81.773148, 102.328922)),
        ("DEOK_hourly.csv", "data.duplicates=mean task.horizon=24", (276_600, 466.636840, 621.872429)),
        ("carparts.csv", "data.layout=rows task.horizon=3", (67_743, 0.609569, 1.482669)),
    ],
)
def test_persistence_has_the_reference_scores(table, score, name, keys, expected):
    found = score(Persistence(), *table(name, keys))
    assert (found["cells"], found["mae"], found["rmse"]) == pytest.approx(expected, abs=1e-6)


def test_casual_and_registered_give_the_count_away(table):
    assert "casual + registered" in str(
        target_leak(*table("bike_hour.csv", BIKE, "data.future=[temp,casual,registered]"))
    )
    assert target_leak(*table("bike_hour.csv", BIKE, "data.future=[temp,workingday,instant]")) is None


def test_each_market_gets_its_own_next_day(table, public):
    future = f"data.future_path='{public('electricity-short-future-ex-vars.csv')}'"
    panel, task = table("electricity-short-with-ex-vars.csv", "data.align=end data.future=[Exogenous1,day_5]", future)
    assert future_inputs_absent(panel, task) is None
    assert (panel.clock.label(panel.rows), panel.future["Exogenous1"][panel.rows, 0]) == ("2016-12-31 00:00:00", 70318)


def test_the_los_angeles_matrix_has_one_isolated_sensor(table, public):
    panel, _ = table("los_speed.csv", f"data.edges='{public('los_adj.csv')}'")
    assert panel.graph.symmetric
    assert "Kept with no edge: 1 series (717804)." in map(str, panel.notes)
