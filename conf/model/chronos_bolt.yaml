# Amazon's pretrained Chronos-Bolt: no training, and reads the target alone. `amazon/chronos-bolt-tiny` is a smaller checkpoint.
_target_: chronos_bolt
name: chronos_bolt
checkpoint: amazon/chronos-bolt-small
context: null
