# The value one season earlier.
_target_: seasonal_naive
name: seasonal_naive
season: null # rows, day or week; null is task.season
