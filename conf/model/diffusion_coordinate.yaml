# A GRU that diffuses along the graph in both directions; edges weighted by 1 / straight-line distance.
_target_: diffusion
name: diffusion_coordinate
affinity: coordinate
edges: real
hidden: 8
calendar: true
