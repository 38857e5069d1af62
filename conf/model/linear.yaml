# One ridge map from a long normalised window to the whole horizon, shared by all series.
_target_: linear
name: linear
penalty: null # relative to the inputs' mean square; null is chosen on validation
covariates: true # remove the known-future covariates' linear effect first, if validation gains by it
