"""What is said of a model and its run."""
