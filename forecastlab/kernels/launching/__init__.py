"""What every kernel stands on: its launch, its memory, its vectors, and our changes to tinygrad."""
