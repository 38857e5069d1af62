# @package _global_
# Hourly boardings at 675 bus stops in October 2020, with the splits of the tinymesh study.
data:
  _target_: montevideo
  name: montevideo
task:
  horizon: 1
  season: 168
  train_start: 1
  train_end: 521
  validation_end: 595
