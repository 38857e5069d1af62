"""Clocks, and the calendars and labels that name their steps."""
