# @package _global_
# A JSON file of PyTorch Geometric Temporal.
data:
  _target_: pygt
  name: pygt
  path: null
  start: null # the date of the first row; needs freq
  freq: null
  edge_weight: null # distance or affinity
  directed: true
  unknown_nodes: error # or drop
