"""The test RMSE of the generator's true mean: the floor under every model's expected score on the energy data.

python benchmarks/energy_oracle.py
"""

import numpy as np

from forecastlab.cli.config import Composer
from forecastlab.core.spec import RunSpec, data_source
from forecastlab.data.forecast import Forecast
from forecastlab.data.scaling import Scaler
from forecastlab.evaluation.backtest import Backtest

for name, noise in [("energy_published", 0), *(("energy", level) for level in (0, 1, 3, 6, 10))]:
    settings = Composer().settings([f"data={name}", f"data.noise={noise}", "model=persistence"])
    source = data_source(settings["data"])
    plan, simulation = RunSpec.of(settings, source.load()), source.simulate()
    expected = Scaler.fit(simulation.demand)(simulation.expected) if plan.panel.examples else simulation.expected
    origins = plan.task.origins(plan.panel, "test")
    forecast = Forecast(expected[origins[:, None] + np.arange(plan.task.horizon)])
    print(f"data={name} data.noise={noise}: {Backtest(plan.panel, plan.task).score('test', origins, forecast):.4f}")
