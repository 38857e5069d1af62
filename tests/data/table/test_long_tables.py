"""A table of millions of rows keeps its repeating text encoded, and is read as a short one is."""

import numpy as np
import pandas as pd
import pytest

from forecastlab.data.table import Table
from forecastlab.data.table.detect import files, sheet
from forecastlab.data.table.detect.encoded import is_encoded
from forecastlab.errors import UserError

KEYS = {"future": ("price", "offer")}


@pytest.fixture
def as_if_long(monkeypatch):
    def patch():
        for name, value in {"FEWEST_ROWS": 0, "_LARGE_BYTES": 0, "_BLOCK_BYTES_IF_LONG": 1}.items():
            monkeypatch.setattr(files, name, value)
        monkeypatch.setattr(sheet, "FEWEST_ROWS", 0)

    return patch


@pytest.fixture
def shops():
    """Of several blocks of the reader, with more ids than one byte can number."""
    random, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=20).strftime("%Y-%m-%d")
    table = pd.DataFrame(
        {"shop": np.repeat([f"s{at}" for at in random.permutation(200)], 20), "ds": np.tile(days, 200)}
    )
    table["y"] = random.choice(["1", "2", "30", "", "n/a"], len(table))
    return table.assign(price=random.random(len(table)).round(6), offer=random.choice(["a", "b", None], len(table)))


@pytest.mark.parametrize("kind", ["csv", "csv with a title and a total", "parquet"])
def test_it_gives_the_same_panel(kind, shops, write, as_if_long):
    text = shops.to_csv(index=False)
    if kind == "parquet":
        path = write(shops.to_parquet(), "data.parquet")
    else:
        path = write(text if kind == "csv" else f"Sales,,,,\n,,,,\n{text},,,,\nTotal,,99,,\n")
    plain = Table(path=path, **KEYS).load()
    as_if_long()
    columns = files.read_sheet(path, "data.path").columns
    assert list(map(is_encoded, columns)) == [True, True, True, False, True]
    panel = Table(path=path, **KEYS).load()
    assert (panel.fingerprint, panel.notes, panel.warnings) == (plain.fingerprint, plain.notes, plain.warnings)


def test_a_mistake_is_found_in_its_line(shops, write, as_if_long):
    shops.loc[3000, "y"] = "1O"
    as_if_long()
    with pytest.raises(UserError, match="'1O' in line 3002"):
        Table(path=write(shops), target=("y",), **KEYS).load()
