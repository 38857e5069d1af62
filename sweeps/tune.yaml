# @package _global_
# Which settings of one model validate best? Optuna searches the space in conf/search/tune/MODEL.yaml.
defaults:
  - override /hydra/sweeper: optuna

hydra:
  mode: MULTIRUN
  sweeper:
    n_trials: 30
    n_jobs: ${jobs} # trials at once
    sampler:
      seed: ${seed} # the same command proposes the same trials, and so resumes
