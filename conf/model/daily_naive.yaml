# The value one day earlier.
_target_: seasonal_naive
name: daily_naive
season: day
