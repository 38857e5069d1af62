# A blend of other models, weighted by their past errors. sweep=compare blends its own runs instead of these members.
_target_: ensemble
name: ensemble
members:
  seasonal_naive:
    model:
      _target_: seasonal_naive
      name: seasonal_naive
      season: null # rows, day or week; null is task.season
    lookback: ${task.lookback}
  seasonal_mean:
    model:
      _target_: seasonal_mean
      name: seasonal_mean
      season: null # rows, day or week; null is task.season
    lookback: ${task.lookback}
