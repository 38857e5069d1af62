# A GRU that diffuses along the graph in both directions; every edge counts alike.
_target_: diffusion
name: diffusion_unit
affinity: unit
edges: real
hidden: 8
calendar: true
