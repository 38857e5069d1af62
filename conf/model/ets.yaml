# Exponential smoothing for each series, with task.season as its season.
_target_: ets
name: ets
