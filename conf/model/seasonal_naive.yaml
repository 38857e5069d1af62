# The value one season earlier.
_target_: seasonal_naive
name: seasonal_naive
# The season in rows, or `day` or `week`. By default it is `task.season`.
season: null
