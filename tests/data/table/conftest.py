import numpy as np
import pandas as pd
import pytest

from forecastlab.data.table import Table
from forecastlab.support.settings import build


@pytest.fixture
def write(tmp_path):
    def written(content, name="data.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return written


@pytest.fixture
def read(write):
    """The panel of some text or a DataFrame, through a file."""
    return lambda content, **keys: build(Table, {"path": write(content), **keys}, "data").load()


@pytest.fixture
def timed(read):
    """The panel of one series with these times."""
    return lambda times, **keys: read(pd.DataFrame({"ds": times, "y": np.arange(len(times)) + 0.5}), **keys)


@pytest.fixture
def sales():
    days = pd.date_range("2024-01-01", periods=40)
    values = np.random.default_rng(0).normal(1200, 400, 80).round(2)
    return pd.DataFrame({"unique_id": np.repeat(["north", "south"], 40), "ds": np.tile(days, 2), "y": values})
