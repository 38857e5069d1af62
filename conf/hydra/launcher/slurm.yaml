# One Slurm job for each run. Needs the slurm extra, and `out` on a file system that the nodes share.
defaults:
  - submitit_slurm

partition: null
timeout_min: 120
cpus_per_task: 2
mem_gb: 8
array_parallelism: 64 # jobs=N replaces it
signal_delay_s: 60
max_num_timeout: 10 # a job that runs out of time is queued again this often, and resumes from its last epoch
setup:
  - export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
