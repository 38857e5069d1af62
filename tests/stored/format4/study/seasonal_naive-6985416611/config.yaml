seed: 0
out: study
refit: true
force: false
jobs: 1
data:
  _target_: table
  name: table
  path: ../format1/families/sales.csv
  layout: null
  time: null
  id: null
  target: null
  past:
  - rain
  future:
  - price
  - promo
  static:
  - area
  categorical: null
  future_path: ../format1/families/future.csv
  hierarchy: null
  holidays: null
  missing: null
  gaps: missing
  duplicates: error
  align: calendar
  freq: null
  start: null
  timezone: null
  encoding: utf-8
  sheet: null
  header: null
  decimal: null
  dayfirst: null
  time_format: null
  weeks: null
  empty_rows: error
  similar_ids: error
  edges: null
  edge_layout: null
  edge_columns: null
  edge_weight: null
  directed: true
  unknown_nodes: error
  nodes: null
model:
  _target_: seasonal_naive
  name: seasonal_naive
  season: null
task:
  lookback: 7
  horizon: 2
  season: 7
  train_start: 0
  train_end: null
  validation_end: null
  test_end: null
  stride: 1
  quantiles:
  - 0.1
  - 0.5
  - 0.9
  metric: mae
  units: raw
  clip: true
  rolling: true
  folds: null
  guard: true
  cumulative: true
  paths: 5
trainer:
  epochs: null
  batch_size: null
  steps_per_epoch: null
  patience: null
  validate_every: 1
  shuffle: true
  decay: null
  averaged: null
  loss: null
  clip_norm: null
optimizer:
  name: adam
  lr: null
  beta1: 0.9
  beta2: 0.999
  eps: 1.0e-08
  momentum: 0.0
  weight_decay: 0.0
device:
  name: cpu
  fused: true
  threads: null
study:
  select: true
  control: null
  time_limit: null
  pictures: true
  protocol: null
