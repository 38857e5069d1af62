# @package _global_
model:
  calendar: false # the data has its own
study:
  protocol: energy
