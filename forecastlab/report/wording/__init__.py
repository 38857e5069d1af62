"""Numbers, metrics, models and methods in plain words."""
