# @package _global_
# Synthetic hourly demand in four zones, split in time.
data:
  _target_: energy
  name: energy
  # The generator's seed.
  seed: 42
  # The standard deviation of added noise, in units of demand.
  noise: 0.0
task:
  horizon: 8
  lookback: 48
  units: standardised
