# @package _global_
defaults:
  - /search/tune/chronos2
