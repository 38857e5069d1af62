# attentive_cross_hier, wider and with twice the heads.
_target_: attentive
name: attentive_large
stages: [cross, hier]
embed_dim: 64
heads: 8
dropout: 0.1
calendar: true
