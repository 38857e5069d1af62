# @package _global_
# A synthetic bus network on which the graph matters.
data:
  _target_: transit
  name: transit
  # The generator's seed.
  seed: 0
  # The number of series.
  stops: 48
  # Their length in days.
  days: 42
  # How strongly a surge travels along the edges. With `0`, the graph is useless.
  propagation: 1.0
  # The standard deviation of added noise.
  noise: 0.0
task:
  horizon: 1
  lookback: 24
