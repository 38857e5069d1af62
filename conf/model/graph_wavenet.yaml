# Graph WaveNet: gated convolutions in time, and diffusion over the data's graph and a learnt one.
_target_: graph_wavenet
name: graph_wavenet
hidden: 32
hops: 2
adaptive: true # also learn a graph
dropout: 0.3
