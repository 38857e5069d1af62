_target_: own_model.Median
name: median
fails: false
