# Amazon's pretrained Chronos-Bolt: no training, and reads the target alone. Its weights are downloaded once.
_target_: chronos_bolt
name: chronos_bolt
checkpoint: amazon/chronos-bolt-small # 191 MB; amazon/chronos-bolt-tiny is 35 MB; or a folder
context: 2048 # rows of history
