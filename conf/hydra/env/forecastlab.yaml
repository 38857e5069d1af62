# @package _global_
# Hydra's settings for every command. They are not in config.yaml, so that they also hold under --config-path.
defaults:
  - override /hydra/help: forecastlab
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

hydra:
  run:
    dir: ${out}
  sweep:
    dir: ${out}
    subdir: .
  job:
    name: forecastlab
  callbacks:
    forecastlab:
      _target_: forecastlab.cli.application.StudyCallback
