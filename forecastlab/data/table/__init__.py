"""A user's own table as a Panel, in three steps: detect, parse, assemble."""

from forecastlab.data.table.source import Table

__all__ = ["Table"]
