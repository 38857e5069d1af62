# Every network trains until validation stops improving. The schedule was chosen on validation, with
# attentive_cross and seeds 100 and 101: a cosine with averaged weights beat constant rates and shorter cosines.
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
