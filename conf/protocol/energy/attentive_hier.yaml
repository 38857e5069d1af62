# @package _global_
defaults:
  - /protocol/energy/networks@_global_
