"""The inputs of models, by name: windows, scaling, calendars, covariates and seasonal profiles."""
