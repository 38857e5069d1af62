name: cpu
fused: true # the fused kernels run on a CPU only
threads: null # all cores, divided by jobs
