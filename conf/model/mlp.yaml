# A perceptron on a whole window's inputs, with layers of 256, 128 and 64 units.
_target_: mlp
name: mlp
dropout: 0.1
calendar: true
