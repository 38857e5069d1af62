# @package _global_
# Does diffusion along bus lines, weighted by geometry, improve a one-hour-ahead forecast?
defaults:
  - override /data: montevideo

study:
  control: diffusion_unit

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: zero,persistence,train_mean,daily_naive,seasonal_naive,seasonal_mean,daytype_mean,lstm,diffusion_unit,diffusion_coordinate,diffusion_road
      seed: 0,1,2
