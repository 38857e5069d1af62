"""forecast.csv, against pandas' own writer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forecastlab.data.outlook.forecast_table import spreadsheet_safe, write_forecast_table

TIMES = [
    pd.date_range("2024-01-01", periods=3),
    pd.date_range("2024-03-31", periods=3, freq="h", tz="Europe/Berlin"),
    pd.date_range("2024-01-01", periods=3, freq="500ms"),
    np.arange(3),
]


@pytest.mark.parametrize("times", TIMES)
def test_it_writes_the_text_that_pandas_writes(tmp_path, times):
    table = pd.DataFrame({"unique_id": ["a,b", 'say "x"\nnow', " é"], "ds": times, "mean": [1.0, -0.25, np.nan]})
    write_forecast_table(tmp_path / "forecast.csv", table)
    assert (tmp_path / "forecast.csv").read_text("utf-8") == table.to_csv(index=False, lineterminator="\n")


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_every_number_reads_back_exactly_and_as_a_float(tmp_path, values):
    table = pd.DataFrame({"ds": range(len(values)), "mean": values})
    write_forecast_table(tmp_path / "forecast.csv", table)
    assert pd.read_csv(tmp_path / "forecast.csv")["mean"].dtype == float
    assert [float(line.split(",")[1]) for line in (tmp_path / "forecast.csv").read_text().split()[1:]] == values


@pytest.mark.parametrize("kind", [object, "string"])
def test_text_of_either_type_is_escaped_and_its_gaps_stay_empty(tmp_path, kind):
    table = pd.DataFrame({"id": pd.Series(["=1+1", None, "a"], dtype=kind), "mean": [1.0, 2.0, 3.0]})
    write_forecast_table(tmp_path / "totals.csv", spreadsheet_safe(table))
    assert (tmp_path / "totals.csv").read_text().splitlines() == ["id,mean", "'=1+1,1.0", ",2.0", "a,3.0"]
