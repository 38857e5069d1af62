# A robust autoregression with covariates for each series and step.
_target_: arx
name: arx
