# The training mean by time of day on weekdays, Saturdays and Sundays.
_target_: daytype_mean
name: daytype_mean
