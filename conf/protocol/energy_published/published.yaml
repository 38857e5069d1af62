# The training protocol of BaseAttentive's notebook.
model:
  calendar: false # the data has its own
trainer:
  epochs: 15
  batch_size: 32
  steps_per_epoch: 0
  patience: 3
  decay: false
optimizer:
  lr: 0.001
