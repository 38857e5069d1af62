# An LSTM over the history, whose latest states each step ahead attends to.
_target_: attentive
name: attentive_cross
# Which of `cross`, `hier` and `memory` attention to use.
stages: [cross]
# The width of the embeddings.
embed_dim: 48
# The number of attention heads.
heads: 4
# The dropout rate.
dropout: 0.1
# Also read the time of day, week and year.
calendar: true
