# @package _global_
# Your own CSV, TSV, Parquet or Excel file, zipped or not. null is worked out from the file; docs/data.md has every key.
data:
  _target_: table
  name: table
  path: null
  layout: null # long, wide, or rows (a series in each row)
  time: null # these take a column or a list of columns
  id: null
  target: null
  past: null
  future: null # known in advance
  static: null
  categorical: null # covariates whose numbers are only labels
  future_path: null
  hierarchy: null # the columns to total by, coarsest first; [] for the grand total alone
  holidays: null # a country such as DE, a subdivision such as US-CA, or the column that holds one
  bounds: auto # what the values can be: auto, none, or [low,high], where either may be null
  last_period: auto # or whole, or partial: it is still in progress

  missing: null # markers such as -999
  gaps: missing # or zero
  duplicates: error # or sum, mean, min, max, first, last
  align: calendar # or end
  long_series: auto # or together: never hold the early rows of a few long series apart
  freq: null
  start: null # the date of the first row, where rows have none; needs freq
  timezone: null

  encoding: utf-8
  sheet: null
  table: null # which of a file's several tables, from 1
  header: null # the line of the names; 0 for none
  decimal: null # point or comma
  dash: null # zero or missing, for a cell that holds only a dash
  dayfirst: null
  time_format: null # a pattern such as %d/%m/%Y, or excel, unix, steps
  weeks: null # iso or us, for numbered weeks
  empty_rows: error # without a time column: skip or gap
  similar_ids: error # or merge, keep

  edges: null
  edge_layout: null # list or matrix
  edge_columns: null # [FROM, TO, WEIGHT]
  edge_weight: null # distance or affinity
  directed: true
  unknown_nodes: error # or drop
  nodes: null
