# Graph WaveNet: gated convolutions in time, and diffusion over the data's graph and a learnt one.
_target_: graph_wavenet
name: graph_wavenet
hidden: 32
# The steps of diffusion along the graph.
hops: 2
# Also learn a graph, for up to 5,000 series.
adaptive: true
dropout: 0.3
