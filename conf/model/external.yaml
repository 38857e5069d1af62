# Forecasts made elsewhere: a table with unique_id, ds, cutoff and a column for each model.
_target_: external
name: external
# The table of forecasts.
path: null
# For `external`: the column to score, if the table holds several models' forecasts.
column: null
