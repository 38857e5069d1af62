# @package _global_
# The baselines, an LSTM and a diffusion network, on the built-in data unless another is named.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: persistence,seasonal_naive,seasonal_mean,daytype_mean,lstm,diffusion_road
      seed: 0,1,2
