# Amazon's pretrained Chronos-2: no training, and reads covariates too. Its weights are downloaded once.
_target_: chronos2
name: chronos2
# A name on the Hugging Face Hub, or a folder.
checkpoint: amazon/chronos-2
# The rows of history to read. By default 2,048, or fewer where a comparison would be slow.
context: null
# Forecast related series together. By default it is on, unless they have covariates of their own.
cross_learning: null
