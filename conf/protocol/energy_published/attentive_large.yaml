# @package _global_
defaults:
  - /protocol/energy_published/published@_global_
