# Every network gets the same 600 steps.
model:
  calendar: false # the data has its own
trainer:
  epochs: 6
  batch_size: 32
  steps_per_epoch: 100
  patience: 0
optimizer:
  lr: 0.003
