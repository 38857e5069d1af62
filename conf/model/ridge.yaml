# Ridge regression on a whole window's inputs, in closed form.
_target_: ridge
name: ridge
alpha: 1.0
calendar: true
