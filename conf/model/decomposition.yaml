# Profiles of the day, week and year, and exponential smoothing of the rest.
_target_: decomposition
name: decomposition
