# Later entries win, and the command line wins over all of them.
defaults:
  - _self_
  - data: transit
  - optimizer: adam
  - device: cpu
  - model: diffusion_road
  - optional protocol: ${data}/${model} # a published study's settings, where its model meets its data
  - sweep: null
  - optional search: ${sweep}/${model} # what sweep=tune searches
  - trainer: default

seed: 0
out: null # outputs/<data or file name>[-<sweep>]
refit: false
force: false
jobs: 1

task: # null follows from the data
  lookback: null
  horizon: null
  season: null
  train_start: 0
  train_end: null # a fraction, a row or a date; 0.7 unless rolling
  validation_end: null # 0.8 unless rolling
  test_end: null
  stride: null # 1, unless a rolling backtest would be large
  quantiles: [0.1, 0.5, 0.9]
  metric: rmse
  metrics: null # further ones to score and test: built-in names, or import paths of your own
  units: raw
  clip: true
  rolling: false # count the periods back from the end; it yields to train_end and validation_end
  folds: null # fit anew at this many cutoffs in the test period
  guard: null # against wild values and series that have gone to zero; on where rolling
  cumulative: false # also forecast each series' running total
  paths: 0 # write this many simulated futures to paths.parquet

trainer: # null leaves the choice to the model
  epochs: null
  batch_size: null
  steps_per_epoch: null
  patience: null
  validate_every: 1
  shuffle: true
  decay: null
  averaged: null
  loss: null # mse, mae, huber, quantile, student_t or negative_binomial
  clip_norm: null # the longest gradient; 0 for any
  schedule: null # constant, cosine, linear, or the import path of your own
  warmup: null # steps, or a share of all steps
  init_from: null # a run's folder, whose weights start the fit

study: # what follows a sweep's runs
  select: false # skip poor candidates, blend the rest and refit the winner
  time_limit: null # seconds of wall time for a whole comparison
  every_seed: false # true: a comparison also runs the seeds that would change little
  pictures: true # false: of the runs, only the winner's get a forecast.png, and no figure is written as PDF
  protocol: null # the name that a protocol adds to its models' labels
  control: null # the model that every variant is tested against

hydra:
  output_subdir: null # each run has its own config.yaml
