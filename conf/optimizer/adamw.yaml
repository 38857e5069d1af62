name: adamw
lr: null
beta1: 0.9
beta2: 0.999
eps: 1.0e-8
# The weight decay of `adamw`. `sgd` has this key too, with a default of 0.
weight_decay: 0.01
