# @package hydra.sweeper.params
model.hidden: 32,64,128,256
model.dropout: interval(0,0.5)
optimizer.lr: tag(log,interval(0.0003,0.01))
