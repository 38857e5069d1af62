# Ridge regression on a whole window's inputs, in closed form.
_target_: forecastlab.models.flat.Ridge
name: ridge
alpha: 1.0
calendar: true
