# The epochs and batches of BaseAttentive's notebook. Its constant rate of 0.001 and patience of 3 validate worse.
model:
  calendar: false # the data has its own
trainer:
  epochs: 15
  batch_size: 32
  steps_per_epoch: 0
  patience: 0
optimizer:
  lr: 0.003
study:
  protocol: published
