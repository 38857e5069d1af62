# @package _global_
# ETTh1, seven hourly readings of a transformer, with the protocol of the long-horizon papers.
data:
  _target_: ett
  name: ett
task:
  lookback: 336
  horizon: 96
  train_end: 8640
  validation_end: 11520
  test_end: 14400
  metric: mse
  units: standardised
  clip: false
