# A first look.
epochs: 3
steps_per_epoch: 50
