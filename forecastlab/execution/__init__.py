"""The executors of the command line: each run is a Hydra job, in this process, on joblib's workers or on Slurm."""
