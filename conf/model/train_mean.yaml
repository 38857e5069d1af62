# Each series' training mean.
_target_: train_mean
name: train_mean
