# A GRU that diffuses along the graph in both directions; edges weighted by their own distances or affinities.
_target_: diffusion
name: diffusion_road
affinity: road
edges: real # real, none, reversed or shuffled
hidden: 8
calendar: true
