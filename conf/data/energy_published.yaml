# @package _global_
# The same demand with the windows, shuffle and scaling of BaseAttentive's notebook. This split leaks.
data:
  _target_: energy_published
  name: energy_published
  seed: 42
  noise: 0.0
task:
  horizon: 8
  lookback: 48
  # The splits are the notebook's windows. These only let scalers and baselines see all the rows that they cover.
  train_end: 4900
  validation_end: 4950
