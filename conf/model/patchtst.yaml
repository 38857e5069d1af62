# PatchTST: a transformer over patches of each series' own window, at the paper's size for small data.
_target_: patchtst
name: patchtst
patch: 16
stride: 8
embed_dim: 16
heads: 4
hidden: 128
layers: 3
dropout: 0.3
