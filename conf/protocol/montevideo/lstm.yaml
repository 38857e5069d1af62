# @package _global_
defaults:
  - /protocol/montevideo/published@_global_
