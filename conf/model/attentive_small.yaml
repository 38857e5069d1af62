# attentive_cross at half the width, with half the heads.
_target_: attentive
name: attentive_small
stages: [cross]
embed_dim: 24
heads: 2
dropout: 0.1
calendar: true
