# @package hydra.sweeper.params
model.alpha: tag(log,interval(0.01,10000))
