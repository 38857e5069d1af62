# @package hydra.sweeper.params
model.hidden: 16,32,64,128
optimizer.lr: tag(log,interval(0.0003,0.01))
