# Exponential smoothing for each series, with task.season as its season.
_target_: forecastlab.models.ets.Ets
name: ets
