# Amazon's pretrained Chronos-2: no training, and reads covariates too. Its weights are downloaded once.
_target_: chronos2
name: chronos2
checkpoint: amazon/chronos-2 # 478 MB; or a folder
context: null # rows of history; null: 2048, or fewer where a rolling backtest would be slow. Up to 8192
cross_learning: null # forecast related series together; null: unless they have covariates of their own
