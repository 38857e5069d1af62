"""The tables and sections that people read."""
