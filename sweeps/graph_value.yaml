# @package _global_
# Does the graph help at all? One network on the real edges and on placebos, from the same initial values.
# `reversed` is left out: the built-in networks diffuse both ways, so it would only swap two sets of their weights.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.edges: real,none,shuffled
      seed: 0,1,2
