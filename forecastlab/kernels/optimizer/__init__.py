"""The C source of the weights' update and of the gradient's norm, which `nn/optimizer.py` launches."""
