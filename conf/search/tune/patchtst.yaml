# @package hydra.sweeper.params
model.embed_dim: 16,32,64
model.dropout: interval(0,0.5)
optimizer.lr: tag(log,interval(0.0001,0.003))
