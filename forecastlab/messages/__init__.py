"""Notes, warnings and reasons for a skip: values with a kind and fields, and the words for each."""

from forecastlab.messages import data, models, planning, studies  # importing them registers their kinds

__all__ = ["data", "models", "planning", "studies"]
