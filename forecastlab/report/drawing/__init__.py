"""The style of all figures, and the picture of a forecast."""
