name: sgd
lr: null
# The momentum of `sgd`.
momentum: 0.9
weight_decay: 0.0
