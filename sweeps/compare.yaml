# @package _global_
# Which model is best for this data? Runs the candidates that suit it, blends them, and refits the winner.
task:
  rolling: true

study:
  select: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: zero,persistence,train_mean,seasonal_naive,weekly_naive,seasonal_mean,daytype_mean,theta,ets,arima,intermittent,decomposition,linear,arx,lightgbm,seasonal_mixer,dense,diffusion_road
      seed: 0,1,2
