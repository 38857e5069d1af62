# The stages of attentive_cross and of attentive_hier, in turn.
_target_: attentive
name: attentive_cross_hier
stages: [cross, hier]
embed_dim: 48
heads: 4
dropout: 0.1
calendar: true
