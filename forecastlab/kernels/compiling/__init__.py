"""From tinygrad's scheduled kernels to compiled programs, and their cache on disk."""
