# @package _global_
# A synthetic bus network on which the graph matters.
data:
  _target_: transit
  name: transit
  seed: 0
  stops: 48
  days: 42
  propagation: 1.0
  noise: 0.0
task:
  horizon: 1
  lookback: 24
