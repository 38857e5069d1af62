"""Fused CPU kernels, sparse sums and compiler set-up: the only code that touches tinygrad's internals."""
