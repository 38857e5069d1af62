# A blend of other models, weighted by their past errors. sweep=compare blends its own runs instead of these members.
defaults:
  - seasonal_naive@members.seasonal_naive.model
  - seasonal_mean@members.seasonal_mean.model
  - _self_

_target_: ensemble
name: ensemble
members:
  seasonal_naive: {lookback: "${task.lookback}"}
  seasonal_mean: {lookback: "${task.lookback}"}
