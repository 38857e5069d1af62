"""Writes the files beside it with pandas and PyTables, which the project does not depend on. The values are made up."""

from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
times = pd.date_range("2012-03-01", periods=6, freq="5min", unit="ns")
speeds = pd.DataFrame(np.arange(18.0).reshape(6, 3) + 0.5, times, ["773869", "767541", "é"])
whole = speeds.set_axis([400001, 400017, 400030], axis=1).astype({400017: int})
zoned = speeds.tz_localize("America/Los_Angeles").set_axis(times.as_unit("us").tz_localize("America/Los_Angeles"))
long = speeds.rename_axis("ds").melt(ignore_index=False, var_name="unique_id", value_name="y").reset_index()
days = pd.date_range("2012-03-01", periods=6)

speeds.to_hdf(HERE / "one.h5", key="df", mode="w")
with pd.HDFStore(HERE / "several.h5", "w") as store:
    store.put("whole", whole)
    store.put("zoned", zoned)
    store.put("series", speeds["é"])
    store.put("tables/wide", speeds, format="table", index=False)
    store.put("tables/zoned", zoned, format="table", index=False)
    store.put("tables/long", long, format="table", index=False)
    store.put("days", speeds.set_axis(days.date)[::-1])
    store.put("periods", speeds.set_axis(days.to_period()))
    store.put("tables/periods", speeds.set_axis(days.to_period()), format="table", index=False)
