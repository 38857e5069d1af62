"""The networks that are trained on the user's data. Each imports tinygrad only when it is built."""
