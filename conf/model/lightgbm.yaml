# Gradient-boosted trees on lags, rolling statistics, the calendar and covariates; one model for all series and steps.
_target_: lightgbm
name: lightgbm
trees: 300 # the most; validation may choose fewer
leaves: 31
learning_rate: 0.1
