"""Layers in plain tinygrad. Each uses a fused kernel where one applies."""
