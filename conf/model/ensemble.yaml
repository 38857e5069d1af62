# A blend of other models, weighted by their past errors. sweep=compare blends its own runs instead of these members.
_target_: ensemble
name: ensemble
# The models to blend, in the form that `conf/model/ensemble.yaml` shows.
members:
  seasonal_naive:
    model:
      _target_: seasonal_naive
      name: seasonal_naive
      season: null
    lookback: ${task.lookback}
  seasonal_mean:
    model:
      _target_: seasonal_mean
      name: seasonal_mean
      season: null
    lookback: ${task.lookback}
