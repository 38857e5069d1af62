# @package _global_
defaults:
  - /search/tune/attentive_cross
