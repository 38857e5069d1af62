# @package _global_
# Keeps what the model or the study chose.
