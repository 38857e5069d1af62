"""Scores, intervals and paired tests, in NumPy and SciPy. Nothing here knows a model."""
