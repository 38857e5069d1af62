# @package _global_
# Synthetic hourly demand in four zones, split in time.
data:
  _target_: energy
  name: energy
  seed: 42
  noise: 0.0
task:
  horizon: 8
  lookback: 48
  units: standardised
