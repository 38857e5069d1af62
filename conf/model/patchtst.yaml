# PatchTST: a transformer over patches of each series' own window, at the paper's size for small data.
_target_: patchtst
name: patchtst
# The rows in a patch.
patch: 16
# The rows from one patch to the next.
stride: 8
embed_dim: 16
heads: 4
hidden: 128
# The number of encoder layers.
layers: 3
dropout: 0.3
