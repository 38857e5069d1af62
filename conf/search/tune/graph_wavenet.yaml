# @package hydra.sweeper.params
model.hidden: 8,16,32
model.dropout: interval(0,0.5)
optimizer.lr: tag(log,interval(0.0003,0.01))
