# Forecasts made elsewhere: a table with unique_id, ds, cutoff and a column for each model.
_target_: external
name: external
# The table of forecasts.
path: null
# Its column to score, where it has several models.
column: null
