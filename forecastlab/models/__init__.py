"""The Model contract and every built-in model. Only the networks import tinygrad."""
