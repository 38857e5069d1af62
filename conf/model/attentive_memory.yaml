# attentive_cross, which then attends to a learned table.
_target_: attentive
name: attentive_memory
stages: [cross, memory]
embed_dim: 48
heads: 4
dropout: 0.1
memory_size: 32 # rows of the table
calendar: true
