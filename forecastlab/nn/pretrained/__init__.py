"""The networks of pretrained forecasters, built from their makers' weights."""
