# attentive_cross, which then attends to a learned table.
_target_: attentive
name: attentive_memory
stages: [cross, memory]
embed_dim: 48
heads: 4
dropout: 0.1
# The rows of the learnt table.
memory_size: 32
calendar: true
