name: adam
lr: null # the model chooses
beta1: 0.9
beta2: 0.999
eps: 1.0e-8
