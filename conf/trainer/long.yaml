# For a last per cent of accuracy.
epochs: 100
patience: 15
