# The training protocol of the tinymesh study.
model:
  hidden: 4
  calendar: false
task:
  lookback: 24
  clip: false
trainer:
  epochs: 10
  batch_size: 32
  steps_per_epoch: 0
  patience: 0
  validate_every: 5
  shuffle: false
  decay: false
optimizer:
  lr: 0.01
study:
  protocol: published
