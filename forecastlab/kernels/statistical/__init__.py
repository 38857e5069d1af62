"""Exponential smoothing and ARIMA, fitted and run series by series."""
