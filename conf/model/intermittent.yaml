# For sparse sales: the chance of a sale and its size, smoothed apart.
_target_: intermittent
name: intermittent
