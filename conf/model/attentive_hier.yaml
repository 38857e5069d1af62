# An LSTM over the history, which each step ahead attends to at two time scales.
_target_: attentive
name: attentive_hier
stages: [hier]
embed_dim: 48
heads: 4
dropout: 0.1
calendar: true
