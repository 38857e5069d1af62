# The training mean by time of day on weekdays, Saturdays and Sundays.
_target_: forecastlab.models.baselines.DaytypeMean
name: daytype_mean
