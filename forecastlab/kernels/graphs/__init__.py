"""Sums over a graph's neighbours."""
