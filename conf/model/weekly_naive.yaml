# The value one week earlier.
_target_: forecastlab.models.baselines.SeasonalNaive
name: weekly_naive
season: week
