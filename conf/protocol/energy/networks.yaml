# Every network trains until validation stops improving. docs/attention.md says how this schedule was chosen.
model:
  calendar: false # the data has its own
trainer:
  epochs: 60
  batch_size: 32
  steps_per_epoch: 200
  patience: 8
  averaged: true
optimizer:
  lr: 0.001
study:
  protocol: energy
