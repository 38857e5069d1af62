# The training mean of each phase of the season.
_target_: seasonal_mean
name: seasonal_mean
season: null
