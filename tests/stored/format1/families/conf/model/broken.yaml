_target_: own_model.Median
name: broken
fails: true
