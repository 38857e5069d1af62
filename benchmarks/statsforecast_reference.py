"""statsforecast's side of local_models.py. Run by a Python that has statsforecast; prints one JSON line.

python statsforecast_reference.py FILE FREQUENCY SEASON HORIZON MODEL ORIGINS FORECAST.csv
"""

import json
import sys
import time

import pandas as pd
from statsforecast import StatsForecast, models

file, frequency, season, horizon, name, origins, destination = sys.argv[1:]
season, horizon, origins = int(season), int(horizon), int(origins)
model = {
    "ets": models.AutoETS(season_length=season),
    "theta": models.AutoTheta(season_length=season),
    "arima": models.AutoARIMA(season_length=season),
    "intermittent": models.TSB(alpha_d=0.1, alpha_p=0.1),
    "decomposition": models.MSTL(season_length=max(season, 2)),
}[name]
history = pd.read_csv(file, parse_dates=["ds"], dtype={"unique_id": str})
peer = StatsForecast([model], freq=frequency, n_jobs=1)
peer.forecast(df=history, h=horizon).set_axis(["unique_id", "ds", "mean"], axis=1).to_csv(destination, index=False)
seconds = None
if origins:
    started = time.process_time()
    peer.cross_validation(df=history, h=horizon, n_windows=origins, step_size=1, refit=False)
    seconds = time.process_time() - started
print(json.dumps({"seconds": seconds}))
