# @package hydra.sweeper.params
model.embed_dim: 16,32,48,64
model.dropout: interval(0,0.3)
optimizer.lr: tag(log,interval(0.0003,0.01))
