# @package _global_
defaults:
  - /search/tune/diffusion_road
