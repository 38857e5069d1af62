"""Attention, and the gates that select among inputs."""
