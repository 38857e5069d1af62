# @package hydra.sweeper.params
model.leaves: tag(log,int(interval(7,127)))
model.learning_rate: tag(log,interval(0.02,0.3))
