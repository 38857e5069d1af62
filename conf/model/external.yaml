# Forecasts made elsewhere: a table with unique_id, ds, cutoff and a column for each model.
_target_: external
name: external
path: null
column: null # needed where the table has several models
