# Always zero.
_target_: forecastlab.models.baselines.Zero
name: zero
