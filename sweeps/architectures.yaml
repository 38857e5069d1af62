# @package _global_
# Does attention beat simple models on energy demand, and at what cost?
defaults:
  - override /data: energy

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: persistence,ridge,mlp,attentive_cross,attentive_hier,attentive_cross_hier,attentive_memory,attentive_transformer,attentive_small,attentive_large
      seed: 0,1,2
