# Seasonal ARIMA for each series, with orders of its own.
_target_: arima
name: arima
