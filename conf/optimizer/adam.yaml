name: adam
_target_: null # a tinygrad optimizer in its place, such as tinygrad.nn.optim.LAMB
lr: null # the model chooses
beta1: 0.9
beta2: 0.999
eps: 1.0e-8
