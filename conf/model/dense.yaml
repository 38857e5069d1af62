# A residual network on normalised windows, with covariates, quantiles and, given a graph, its neighbours' values.
_target_: dense
name: dense
hidden: null # null follows from the data's size
dropout: 0.3
edges: real # real, none, reversed or shuffled
