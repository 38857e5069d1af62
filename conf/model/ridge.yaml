# Ridge regression on a whole window's inputs, in closed form.
_target_: ridge
name: ridge
# The ridge penalty, on standardised inputs.
alpha: 1.0
calendar: true
