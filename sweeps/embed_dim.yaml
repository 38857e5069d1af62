# @package _global_
# How wide should the attentive network's embedding be?
defaults:
  - override /data: energy
  - override /model: attentive_cross

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.embed_dim: 8,16,32,48,64
      seed: 0,1,2
