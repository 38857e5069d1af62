# A GRU that diffuses along the graph in both directions; edges weighted by their own distances or affinities.
_target_: diffusion
name: diffusion_road
# How edges are weighted: `unit`, `coordinate` or `road`.
affinity: road
edges: real
hidden: 8
calendar: true
