name: adam
# The import path of a tinygrad optimizer to use instead, such as `tinygrad.nn.optim.LAMB`.
_target_: null
# The learning rate. By default the model chooses.
lr: null
# How slowly Adam's mean of the gradients changes.
beta1: 0.9
# How slowly its mean of their squares changes.
beta2: 0.999
# The small number that Adam adds before it divides.
eps: 1.0e-8
