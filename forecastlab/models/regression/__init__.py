"""Ridge regressions that all series share, solved without a training loop."""
