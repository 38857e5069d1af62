# The value one week earlier.
_target_: seasonal_naive
name: weekly_naive
season: week
