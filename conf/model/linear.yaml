# One ridge map from a long normalised window to the whole horizon, shared by all series.
_target_: linear
name: linear
# The ridge penalty, relative to the inputs' mean square. By default validation chooses it.
penalty: null
# First remove the effect of the known-future columns, if validation gains by it.
covariates: true
