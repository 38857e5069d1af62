# An encoder-decoder transformer that feeds its forecasts back, one step at a time.
_target_: transformer
name: attentive_transformer
embed_dim: 48
heads: 4
dropout: 0.1
calendar: true
