# Gradient-boosted trees on lags, rolling statistics, the calendar and covariates; one model for all series and steps.
_target_: lightgbm
name: lightgbm
# The most trees. Validation may choose fewer.
trees: 300
# The leaves of each tree.
leaves: 31
# The weight of each tree.
learning_rate: 0.1
