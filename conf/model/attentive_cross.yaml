# An LSTM over the history, whose latest states each step ahead attends to.
_target_: attentive
name: attentive_cross
stages: [cross]
embed_dim: 48
heads: 4
dropout: 0.1
calendar: true
