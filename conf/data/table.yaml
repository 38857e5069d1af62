# @package _global_
# The keys of `data=table`, which reads a file of your own. Most of those that are `null` are found from the file.
data:
  _target_: table
  name: table
  # The file, or a folder of Parquet files.
  path: null
  # `long`, `wide` or `rows`.
  layout: null
  # The time column, or several such as `[year,month,day]`. `[]` says that there is none.
  time: null
  # The column or columns that tell the series apart.
  id: null
  # The column to forecast. With several, each is a series.
  target: null
  # Columns that are known only up to the present.
  past: null
  # Columns that are known in advance.
  future: null
  # Columns that never change within a series.
  static: null
  # Those of the covariates whose numbers are only labels.
  categorical: null
  # A file with the coming values of `data.future`. Without id columns, all series share them.
  future_path: null
  # The columns to total by, from the coarsest to the finest. `[]` gives only the grand total.
  hierarchy: null
  # A country such as `DE`, a part of one such as `US-CA`, or the column that holds one for each series.
  holidays: null
  # What the values can be: `auto`, `none`, or `[low,high]`, where either end may be `null`.
  bounds: auto
  # Whether the last period is `whole`, or `partial` and so left out. `auto` judges by the data and the clock.
  last_period: auto

  # Further markers of a gap, such as `-999`.
  missing: null
  # `zero` reads absent rows and empty cells as 0, as a till's export needs. `missing` leaves them as gaps.
  gaps: missing
  # What to do with several rows for one series and time: `error`, `sum`, `mean`, `min`, `max`, `first` or `last`.
  duplicates: error
  # `end` forecasts each series from its own last date. `calendar` forecasts all from the same date.
  align: calendar
  # `auto` fits a few very long series separately from many short ones. `together` never does.
  long_series: auto
  # A pandas frequency, such as `15min`, `h`, `D`, `B`, `W` or `MS`. Each row counts for the period that it lies in.
  freq: null
  # The date of the first row, where rows have none. It needs `data.freq`.
  start: null
  # A timezone such as `Europe/Berlin`.
  timezone: null

  # The text encoding, such as `cp1252` or `utf-16`.
  encoding: utf-8
  # The sheet of a workbook, the file in a zip, or the array in a `.npz` or `.h5` file.
  sheet: null
  # Which of several tables in the file to read, counted from 1.
  table: null
  # The line of the column names, counted from 1. `0` says that there is none.
  header: null
  # `point` or `comma`, where the numbers could be read either way.
  decimal: null
  # `zero` or `missing`, for a cell that holds only a dash.
  dash: null
  # `true` reads `01/02/2024` as 1 February, and `false` as 2 January.
  dayfirst: null
  # A pattern such as `%d/%m/%Y`. For numbers, `excel`, `unix` or `steps`.
  time_format: null
  # How weeks are numbered: `iso` from Monday, or `us` from Sunday.
  weeks: null
  # Without a time column, `gap` keeps an empty row as a missing value, and `skip` drops it.
  empty_rows: error
  # Whether to `merge` or `keep` ids such as `North` and `north.` that never share a time.
  similar_ids: error

  # A file with the graph's edges.
  edges: null
  # `list` or `matrix`, for a small file that could be either.
  edge_layout: null
  # `[FROM,TO,WEIGHT]`, where the columns' names do not say.
  edge_columns: null
  # Whether a weight is a `distance` or an `affinity`.
  edge_weight: null
  # `false` adds the reverse of each edge.
  directed: true
  # `drop` leaves out edges to ids that are no series. `error` refuses them.
  unknown_nodes: error
  # A file of ids with `lon,lat` or `x,y`, for maps and `diffusion_coordinate`.
  nodes: null
