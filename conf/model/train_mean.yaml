# Each series' training mean.
_target_: forecastlab.models.baselines.TrainMean
name: train_mean
