# @package _global_
# The 414 hourly series of the M4 competition. Test is its one origin, and validation the 48 hours before.
data:
  _target_: m4_hourly
  name: m4_hourly
task:
  horizon: 48
  season: 24
  train_end: -96
  validation_end: -48
  metric: smape
