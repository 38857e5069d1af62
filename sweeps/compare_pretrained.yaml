# @package _global_
# sweep=compare, with Chronos-2 among the candidates. Its weights are downloaded once.
task:
  rolling: true

study:
  select: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: zero,persistence,train_mean,seasonal_naive,weekly_naive,seasonal_mean,daytype_mean,theta,ets,arima,intermittent,decomposition,linear,arx,lightgbm,seasonal_mixer,dense,diffusion_road,chronos2
      seed: 0,1,2
