"""Kernels for a list of tokens whose number is known only when they run, so that one trace serves any data."""
