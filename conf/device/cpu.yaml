name: cpu
# Use the fast kernels, which run only on a CPU.
fused: true
# The most threads. By default, the cores divided by `jobs`.
threads: null
