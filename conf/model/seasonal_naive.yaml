# The value one season earlier.
_target_: forecastlab.models.baselines.SeasonalNaive
name: seasonal_naive
season: null # rows, day or week; null is task.season
