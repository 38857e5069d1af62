"""Holidays, and the days and hours on which a series is closed."""
