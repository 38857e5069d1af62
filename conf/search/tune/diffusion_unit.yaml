# @package hydra.sweeper.params
model.hidden: 4,8,16,32
optimizer.lr: tag(log,interval(0.001,0.03))
