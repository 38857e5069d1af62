# @package hydra.sweeper.params
model.context: 128,256,512,1024,2048
