# Amazon's pretrained Chronos-Bolt: no training, and reads the target alone. Its weights are downloaded once.
_target_: chronos_bolt
name: chronos_bolt
checkpoint: amazon/chronos-bolt-small # 191 MB; amazon/chronos-bolt-tiny is 35 MB; or a folder
context: null # rows of history; null: 2048, or fewer where a rolling backtest would be slow
