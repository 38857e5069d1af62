# @package _global_
# How do the errors grow with observation noise? Each level is a task of its own, ranked apart.
defaults:
  - override /data: energy

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.noise: 1,3,6,10
      model: ridge,mlp,attentive_cross
      seed: 0,1,2
