"""A user's own table as a Panel: file -> Sheet -> roles -> records -> steps -> arrays."""

from forecastlab.data.table.source import Table

__all__ = ["Table"]
