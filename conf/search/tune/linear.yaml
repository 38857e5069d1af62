# @package hydra.sweeper.params
model.penalty: tag(log,interval(0.00001,10))
model.covariates: true,false
