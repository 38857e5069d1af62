"""Panels, tasks and the data sets that become them. Nothing here imports tinygrad."""
