"""The GRU, the LSTM and the diffusion GRU, each over a whole sequence."""
