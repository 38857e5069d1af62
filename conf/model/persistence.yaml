# The last observed value.
_target_: forecastlab.models.baselines.Persistence
name: persistence
