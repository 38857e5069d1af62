name: sgd
lr: null # the model chooses
momentum: 0.9
weight_decay: 0.0
