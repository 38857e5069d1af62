"""While a network runs: the device, tracing, random numbers, routing to fused kernels, and replay."""
