# @package _global_
# How much dropout does the attentive network need?
defaults:
  - override /data: energy
  - override /model: attentive_cross

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.dropout: 0,0.05,0.1,0.2,0.3
      seed: 0,1,2
