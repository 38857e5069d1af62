# The value one day earlier.
_target_: forecastlab.models.baselines.SeasonalNaive
name: daily_naive
season: day
