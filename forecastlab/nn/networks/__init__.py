"""The built-in models' networks, made of the layers in `nn`."""
