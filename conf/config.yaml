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

# The seed of all that is random in a fit. It never changes the data.
seed: 0
# The study's folder. By default it is under `outputs/`, and named after the data.
out: null
# Train again on all rows before forecasting beyond the data. A comparison does this for its winner.
refit: false
# Make a run again even if it has finished.
force: false
# How many runs of a sweep are made at a time.
jobs: 1

# What is forecast, and how it is scored. Sizes are in rows.
task:
  # How many past rows a model reads. By default the model chooses.
  lookback: null
  # How many steps to forecast. By default: 24 hours, 7 days, 4 weeks, 12 months, 4 quarters, 2 years, 12 steps of
  # under an hour, or 1 step without dates.
  horizon: null
  # The length of the main cycle, for seasonal models and MASE. By default it follows from the frequency.
  season: null
  # The first row to learn from.
  train_start: 0
  # Where training ends: a fraction such as `0.7`, a row (from the end if negative), or a last date such as
  # `2024-03-31`. Setting it gives a fixed split.
  train_end: null
  # Where validation ends, in the same forms. In a fixed split the default is `0.8`.
  validation_end: null
  # Where the test period ends, in the same forms. By default it is the data's end.
  test_end: null
  # Score only every n-th origin. By default all are scored, unless a comparison would be large.
  stride: null
  # The quantile levels to forecast.
  quantiles: [0.1, 0.5, 0.9]
  # The metric that ranks the models and chooses a network's epoch.
  metric: rmse
  # Further metrics to score and test: a list of built-in names, or of import paths of your own functions.
  metrics: null
  # `standardised` divides errors by each series' standard deviation in training. `raw` keeps the data's units.
  units: raw
  # Keep the backtest's forecasts within the bounds that a series has shown.
  clip: true
  # Count the periods back from the data's end, and keep learning weights and intervals during the test.
  # `sweep=compare` turns it on.
  rolling: false
  # Also refit every model at this many dates in the test period.
  folds: null
  # Ignore outliers, follow level shifts, and forecast zero for series that have stopped selling. By default it is on
  # where `task.rolling` is.
  guard: null
  # Also write the running totals, `cumulative.csv`. A finished study needs no new fit for this.
  cumulative: false
  # Also write this many simulated futures to `paths.parquet`.
  paths: 0

# How a network trains. `null` leaves the choice to the model. `trainer=quick` and `trainer=long` are presets.
trainer:
  # The most epochs. `0` forecasts with the weights of `trainer.init_from` as they are.
  epochs: null
  # The examples in one step.
  batch_size: null
  # The most steps in an epoch. `0` takes every example once.
  steps_per_epoch: null
  # Stop after this many validations without a better score. `0` never stops early.
  patience: null
  # Validate after every so many epochs.
  validate_every: 1
  # `false` takes the examples in time order.
  shuffle: true
  # Lower the learning rate along a cosine. `trainer.schedule` overrides it.
  decay: null
  # Keep the mean of the weights over an epoch, which is steadier than the last ones.
  averaged: null
  # `mse`, `mae`, `huber` or `quantile`, in place of the model's own loss. `student_t` and `negative_binomial` make
  # `dense`, `patchtst` and `graph_wavenet` forecast that distribution.
  loss: null
  # The largest norm of the gradient. `0` does not clip.
  clip_norm: null
  # The learning rate over time: `constant`, `cosine`, `linear`, or the import path of your own function.
  schedule: null
  # First raise the learning rate from zero, over this many steps or this share of all steps.
  warmup: null
  # A run's folder, whose weights start the fit.
  init_from: null

# What happens to a sweep's runs.
study:
  # Skip unsuitable models, build the ensemble and refit it. `sweep=compare` turns it on.
  select: false
  # The most seconds for a whole comparison.
  time_limit: null
  # In a comparison, also run the seeds that would change little.
  every_seed: false
  # `false` saves time: only the winner's run gets a picture, and no figure is written as PDF.
  pictures: true
  # A name added to each model's label, to show that it ran with a paper's settings instead of its defaults.
  protocol: null
  # The model that every other is tested against in an ablation table.
  control: null

hydra:
  output_subdir: null # each run has its own config.yaml
