"""Jobs to workers: this process, joblib or Slurm, and their progress."""
