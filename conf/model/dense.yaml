# A residual network on normalised windows, with covariates, quantiles and, given a graph, its neighbours' values.
_target_: dense
name: dense
# The width of the hidden layers.
hidden: null
dropout: 0.3
# `real`, or a placebo: `none`, `reversed` or `shuffled`.
edges: real
