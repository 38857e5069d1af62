"""Beyond the data's end: which cells are forecast, newer data, and forecasts as tables."""
